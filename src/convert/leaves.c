#include "convert/leaves.h"

#include "base/hash.h"

enum { MAX_LEAVES_REMEMBERED = 1 << 14 };

void leaves_add(struct leaves *leaves, struct label label, struct frames *frames, size_t first)
{
	if (leaves->by_hash.count == MAX_LEAVES_REMEMBERED)
		leaves_forget(leaves);
	AUTO_FREE char *name = xasprintf("[%s %s]", label.name, label.value);
	struct map_entry *entry = map_insert(&leaves->by_hash, hash_bytes(name, strlen(name), 0));
	entry->pointer = entry->pointer ?: function_create(name, NULL, 0, NULL);
	*vec_splice(frames, first, 0, 1) =
		(struct frame){ FRAME_SOURCE, .function = function_hold(entry->pointer) };
}

void leaves_forget(struct leaves *leaves)
{
	map_for_each(entry, &leaves->by_hash)
		function_drop(entry->pointer);
	map_deinit(&leaves->by_hash);
}
