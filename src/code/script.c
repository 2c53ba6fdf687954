#include "code/script.h"

#include <zlib.h>

#include "base/hash.h"
#include "base/text.h"

#define ANONYMOUS "(anonymous) "

enum { CHECKSUM_BLOCK = 4096 };

void script_checksum_add(struct script_checksum *sum, const uint8_t *bytes, size_t size, uint32_t max_count)
{
	for (size_t at = 0; at < size && sum->count < max_count;) {
		uint8_t visible[CHECKSUM_BLOCK];
		uint32_t count = 0;
		for (size_t end = MIN(size, at + sizeof(visible)); at < end; at++) {
			visible[count] = bytes[at];
			count += bytes[at] > ' ' && bytes[at] <= '~';
		}
		count = MIN(count, max_count - sum->count);
		sum->crc = (uint32_t)crc32(sum->crc, visible, count);
		sum->count += count;
	}
}

struct script *script_create(char *name, char *map_url)
{
	struct script *script = NEW(struct script);
	shared_init(&script->shared);
	script->name = name;
	script->map_url = map_url;
	return script;
}

void script_seal(struct script *script)
{
	uint32_t numbers[] = { (uint32_t)script->line_offset, script->line_count, script->checksum.count,
			       script->checksum.crc };
	uint64_t hash = hash_bytes(numbers, sizeof(numbers), 0);
	hash = hash_bytes(script->name, strlen(script->name), hash);
	hash = hash_bytes(script->map_url, strlen(script->map_url), hash);
	script->hash =
		hash_bytes(script->probes.items, script->probes.count * sizeof(struct script_probe), hash);
}

void script_drop(struct script *script)
{
	if (!script || !shared_drop(&script->shared))
		return;
	process_files_drop(script->files);
	vec_free(&script->probes);
	free(script->name);
	free(script->map_url);
	free(script);
}

bool script_has_inline_map(const struct script *script)
{
	return text_after(script->map_url, "data:");
}

struct script_function *script_function_copy(const struct script_function *function)
{
	script_hold(function->script);
	return xmemdup(function, sizeof(*function));
}

void script_function_destroy(struct script_function *function)
{
	if (function)
		script_drop(function->script);
	free(function);
}

struct function *javascript_function(const char *name, const char *file, uint32_t line, uint32_t column)
{
	AUTO_FREE char *made = *name ? NULL : xasprintf(ANONYMOUS "%s:%u", path_base(file), line);
	struct function *function = function_create(made ?: name, file, line, NULL);
	function->column = column;
	return function;
}

bool javascript_is_anonymous(const char *name)
{
	return text_after(name, ANONYMOUS);
}

const char *javascript_own_name(const char *name)
{
	const char *last = name + strlen(name);
	while (last > name && last[-1] != '.' && last[-1] != ' ')
		last--;
	return last;
}
