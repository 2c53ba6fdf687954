/* Functions that share a name. A name gains its signature or column only where the reader needs it. */
#pragma once

#include "profile/profile.h"

/** Sets the label of each function, and the flags that say why. */
void namesakes_label(struct profile *profile);

/** The name, and the signature if there is one. The caller frees it. */
char *function_full_name(const struct profile_function *function);

/** What a table shows after the name, or "". A list of parameters is left out unless there are overloads. */
static inline const char *function_shown_signature(const struct profile_function *function)
{
	return function->has_overloads || function->signature[0] != '(' ? function->signature : "";
}
