/* Searches a file's constants, which is all that tells a stripped program from another. */
#include "base/hash.h"
#include "base/map.h"
#include "native/image_private.h"

enum { CHUNK_SIZE = 256 << 10, MAX_SEARCHED_SIZE = 512 << 20 };

/* Each process of a program asks the same, so the answers are kept. */
struct searches {
	pthread_mutex_t lock;
	struct map by_hash; // To the ELF address plus one, or 0.
};

static void *create_searches(UNUSED struct image *image)
{
	return xmemdup(&(struct searches){ PTHREAD_MUTEX_INITIALIZER }, sizeof(struct searches));
}

static void destroy_searches(void *searches)
{
	map_deinit(&((struct searches *)searches)->by_hash);
	free(searches);
}

static bool search(const struct image *image, uint64_t from, const void *bytes, size_t size,
		   uint64_t *elf_vaddr_out)
{
	AUTO_FREE uint8_t *chunk = xmalloc(CHUNK_SIZE + size);
	size_t searched = 0;
	vec_for_each(segment, &image->segments) {
		// Some linkers put the headers, the code and the constants all in the first segment.
		if (segment->executable && segment != image->segments.items)
			continue;
		for (uint64_t at = MAX(from, segment->vaddr) - segment->vaddr; at < segment->file_size;
		     at += CHUNK_SIZE) {
			size_t length = MIN(segment->file_size - at, CHUNK_SIZE + size);
			searched += length;
			if (searched > MAX_SEARCHED_SIZE ||
			    !image_read(image, segment->vaddr + at, chunk, length))
				return false;
			const uint8_t *found = memmem(chunk, length, bytes, size);
			if (found) {
				*elf_vaddr_out = segment->vaddr + at + (uint64_t)(found - chunk);
				return true;
			}
		}
	}
	return false;
}

bool image_find_bytes(struct image *image, uint64_t from, const void *bytes, size_t size,
		      uint64_t *elf_vaddr_out)
{
	struct searches *searches = image_part(image, PART_SEARCHES, create_searches, destroy_searches);
	uint64_t key = hash_bytes(bytes, size, from), elf_vaddr;
	pthread_mutex_lock(&searches->lock);
	if (!map_find(&searches->by_hash, key))
		map_insert(&searches->by_hash, key)->value =
			search(image, from, bytes, size, &elf_vaddr) ? elf_vaddr + 1 : 0;
	uint64_t answer = map_find(&searches->by_hash, key)->value;
	pthread_mutex_unlock(&searches->lock);
	if (answer)
		*elf_vaddr_out = answer - 1;
	return answer;
}
