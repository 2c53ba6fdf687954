/*
 * A property access that has met too many shapes or keys is left to a builtin, which searches a table each
 * time. So a sample in such a builtin shows the access: it is the call that the builtin returns to.
 */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/v8/body.h"
#include "runtime/vm/v8/builtins.h"

struct v8_megamorphic {
	struct target *target;
	struct v8_scripts *scripts;
	const struct v8_builtins *builtins;
	unsigned period; // The target's, which these two are of.
	struct map samples_by_call;
	struct map marked;
};

/**
 * Makes a marker if the call at the walk's pc is such an access.
 * @param sampled The builtin in which the sample was taken.
 * @param body Its caller.
 */
void v8_megamorphic_check(struct v8_megamorphic *sites, const struct walk *walk,
			  const struct v8_builtin *sampled, const struct v8_body *body, uint64_t closure);
void v8_megamorphic_deinit(struct v8_megamorphic *sites);
