#include "runtime/vm/v8/deno_cache.h"

#include "base/text.h"
#include "format/source_map.h"
#include "format/url.h"

#define MAP_COMMENT "//# sourceMappingURL="

char *deno_cache_of(const struct target *target)
{
	static const struct {
		const char *variable, *below;
	} places[] = { { "DENO_DIR", "" }, { "XDG_CACHE_HOME", "/deno" }, { "HOME", "/.cache/deno" } };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *folder = process_getenv(target->process, places[i].variable);
		if (folder && *folder)
			return *folder == '/' ? xasprintf("%s%s", folder, places[i].below) : xstrdup("");
	}
	return xstrdup("");
}

bool deno_transpiles(const char *script_name)
{
	static const char *const endings[] = { ".ts", ".mts", ".cts", ".tsx", ".jsx" };
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (text_ends_with(script_name, endings[i]))
			return !text_after(script_name, "ext:");
	}
	return false;
}

char *deno_cached_map(const char *cache, const struct script *script)
{
	AUTO_FREE char *script_path = url_script_path(script->name);
	AUTO_FREE char *path = xasprintf("%s/gen/file%s", cache, script_path);
	AUTO_BUFFER emitted = { 0 };
	if (!*cache || *script_path != '/' || !script->files ||
	    process_files_read(script->files, path, SOURCE_MAP_MAX_SIZE, &emitted) != 0)
		return NULL;

	const char *text = buffer_text(&emitted), *comment = NULL;
	for (const char *at = text; (at = strstr(at, MAP_COMMENT "data:")); at++)
		comment = at;
	if (!comment)
		return NULL;
	struct script_checksum sum = { 0 };
	script_checksum_add(&sum, emitted.items, (size_t)(comment - text), UINT32_MAX);
	const char *url = comment + strlen(MAP_COMMENT);
	return sum.count == script->checksum.count && sum.crc == script->checksum.crc
		       ? xstrndup(url, strcspn(url, "\r\n"))
		       : NULL;
}
