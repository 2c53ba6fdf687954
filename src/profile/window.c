#include "profile/window.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"

/* Compressed; a profile takes some ten times as much. */
enum { MAX_BYTES = 32 << 20 };

void window_add(struct window *window, const void *recording, size_t size)
{
	while (window->sizes.count &&
	       (window->sizes.count >= window->max_periods || window->bytes.count + size > MAX_BYTES)) {
		buffer_drop_front(&window->bytes, window->sizes.items[0]);
		vec_splice(&window->sizes, 0, 1, 0);
	}
	buffer_put(&window->bytes, recording, size);
	vec_push(&window->sizes, size);
}

struct error *window_read(const struct window *window, struct profile **profile_out)
{
	SCOPED(profile) profile = profile_create();
	profile->mapper = window->mapper;
	profile->guess_inlining = window->guess_inlining;
	if (window->sizes.count) {
		AUTO_FD fd = memfd_create("jitsight-window", MFD_CLOEXEC);
		int status = fd < 0 ? -errno : fd_write_all(fd, window->bytes.items, window->bytes.count);
		if (status < 0 || lseek(fd, 0, SEEK_SET) < 0)
			return error_from_errno(status < 0 ? -status : errno,
						"cannot hold the latest samples");
		TRY(profile_read(profile, fd, "the live recording"));
	}
	*profile_out = TAKE(profile);
	return NULL;
}

void window_deinit(struct window *window)
{
	buffer_deinit(&window->bytes);
	vec_free(&window->sizes);
}
