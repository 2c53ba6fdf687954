#include "convert/leaves.h"

#include "base/hash.h"
#include "code/cache_policies.h"

enum { MAX_LEAVES_REMEMBERED = 1 << 14 };

void leaves_add(struct leaves *leaves, struct label label, struct frames *frames, size_t first)
{
	if (cache_count(&leaves->by_hash) == MAX_LEAVES_REMEMBERED)
		leaves_forget(leaves);
	AUTO_FREE char *name = xasprintf("[%s %s]", label.name, label.value);
	struct map_entry *entry = cache_insert(&leaves->by_hash, hash_bytes(name, strlen(name), 0));
	entry->pointer = entry->pointer ?: function_create(name, NULL, 0, NULL);
	*vec_splice(frames, first, 0, 1) =
		(struct frame){ FRAME_SOURCE, .function = function_hold(entry->pointer) };
}

void leaves_expire(struct leaves *leaves, uint64_t now_ns)
{
	cache_expire(&leaves->by_hash, &cache_of_functions, now_ns);
}

void leaves_forget(struct leaves *leaves)
{
	cache_clear(&leaves->by_hash, &cache_of_functions);
}
