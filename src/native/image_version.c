#include "native/image_version.h"

#include <ctype.h>

/* Chunks overlap by more than a prefix and its version take. */
enum { CHUNK_SIZE = 256 << 10, OVERLAP = 256, MAX_SEARCHED_SIZE = 512 << 20 };

/* @p bytes has a NUL after its @p size. Only a prefix that begins before @p limit counts. */
static char *find_in(const char *bytes, size_t size, size_t limit, const char *prefix)
{
	size_t length = strlen(prefix);
	for (const char *at = bytes;
	     (at = memmem(at, size - (size_t)(at - bytes), prefix, length)) && at < bytes + limit; at++) {
		const char *version = at + length, *end = version;
		while (isdigit((unsigned char)*end) ||
		       (end > version && *end == '.' && isdigit((unsigned char)end[1])))
			end++;
		if (end > version)
			return xstrndup(version, MIN((size_t)(end - version), OVERLAP));
	}
	return NULL;
}

char *text_version_after(const char *text, const char *prefix)
{
	return find_in(text, strlen(text), strlen(text), prefix);
}

/* Constants come after the code, so this goes from the end. */
char *image_version_after(const struct image *image, const char *prefix)
{
	AUTO_FREE char *chunk = xmalloc(CHUNK_SIZE + OVERLAP + 1), *version = NULL;
	size_t count, searched = 0;
	const struct segment *segments = image_segments(image, &count);
	while (count--) {
		const struct segment *segment = &segments[count];
		for (uint64_t end = segment->file_size, start; end && !version; end = start) {
			start = end - MIN(end, CHUNK_SIZE);
			size_t size = MIN(segment->file_size - start, CHUNK_SIZE + OVERLAP);
			searched += size;
			if (searched > MAX_SEARCHED_SIZE ||
			    !image_read(image, segment->vaddr + start, chunk, size))
				return NULL;
			chunk[size] = '\0';
			version = find_in(chunk, size, end - start, prefix);
		}
	}
	return TAKE(version);
}
