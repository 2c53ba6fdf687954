#include "profile/recursion.h"

/* A round of a parser or a chain of middleware has up to a few dozen frames. */
enum { MAX_ROUND = 64 };

static bool are_same_calls(const struct path_step *a, const struct path_step *b, size_t count)
{
	while (count && a[count - 1].function == b[count - 1].function)
		count--;
	return !count;
}

/* The length of the round that the first @p count steps end with twice, or 0. */
static size_t repeated_end(const struct path_step *steps, size_t count)
{
	for (size_t length = 1; length <= MIN(count / 2, MAX_ROUND); length++) {
		if (are_same_calls(steps + count - 2 * length, steps + count - length, length))
			return length;
	}
	return 0;
}

void call_path_fold(struct call_path *path)
{
	struct path_step *steps = path->items;
	size_t kept = 0;
	for (size_t i = 0; i < path->count; i++) {
		steps[kept++] = steps[i];
		size_t length = repeated_end(steps, kept);
		if (!length)
			continue;
		kept -= length;
		struct path_step *round = steps + kept - length;
		// The call into the round is still the outermost one.
		bool inlined = round->inlined;
		memcpy(round, round + length, length * sizeof(*round));
		round->inlined = inlined;
		round->is_recursive = true;
	}
	path->count = kept;
}
