#include "profile/profile.h"

struct error *profile_read(struct profile *profile, int fd, const char *name)
{
	(void)profile;
	(void)fd;
	return error_new(ERROR_UNSUPPORTED, "cannot read %s: this build has no reader for recordings", name);
}
