#include "source_map/loader.h"

#include <errno.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "format/url.h"
#include "source_map/fit.h"

#define IDLE_NS (300 * NS_PER_S)

enum { MAX_KEPT_MIB = 512 };

/* The workers of a server all have the same map, so maps are kept by their contents. */
struct parsed_map {
	struct source_map *map;
	struct error *error; // In place of the map.
	size_t bytes;
	uint64_t used_ns;
};

struct kept_search {
	struct map_search search;
	struct parsed_map *parsed; // NULL if it found none.
	uint64_t used_ns;
};

struct map_loader {
	struct map_store *store;
	struct map parsed_by_hash, search_by_script;
	uint64_t kept_bytes;
};

struct map_loader *map_loader_create(struct map_store *store)
{
	struct map_loader *loader = NEW(struct map_loader);
	loader->store = store;
	return loader;
}

static struct parsed_map *parse(struct map_loader *loader, const struct buffer *text)
{
	struct map_entry *entry =
		map_insert(&loader->parsed_by_hash, hash_bytes(text->items, text->count, 0));
	struct parsed_map *parsed = entry->pointer;
	if (!parsed) {
		parsed = entry->pointer = NEW(struct parsed_map);
		parsed->error = loader->kept_bytes >> 20 >= MAX_KEPT_MIB
					? error_new(ERROR_BAD_INPUT,
						    "other maps take %d MiB of memory already", MAX_KEPT_MIB)
					: source_map_parse(buffer_cursor(text), &parsed->map);
		if (parsed->map)
			parsed->bytes =
				text->count + parsed->map->mappings.count * sizeof(struct source_mapping);
		loader->kept_bytes += parsed->bytes;
	}
	parsed->used_ns = clock_now_ns();
	return parsed;
}

/* The first complaint is of the likeliest map, so only a graver one replaces it. */
static void complain(struct map_search *search, const struct script *script, bool is_warning, const char *why)
{
	if (search->problem && (search->is_warning || !is_warning))
		return;
	free(search->problem);
	search->is_warning = is_warning;
	search->problem = xasprintf("the source map of %s is not applied, since %s; give the right one with "
				    "--source when reading",
				    *script->name ? script->name : "evaluated code", why);
}

static void try_map(struct map_loader *loader, const struct script *script, const struct buffer *text,
		    const char *path, bool is_guess, struct kept_search *kept)
{
	struct parsed_map *parsed = parse(loader, text);
	if (parsed->error) {
		complain(&kept->search, script, true, parsed->error->message);
	} else if (!source_map_fits_script(parsed->map, script, is_guess)) {
		complain(&kept->search, script, !is_guess || *script->map_url,
			 "it does not fit the script that ran");
	} else {
		free(kept->search.problem);
		kept->search = (struct map_search){ parsed->map, xstrdup(path) };
		kept->parsed = parsed;
	}
}

/* A new build may have the shape of the old, but the script that came with its map gives it away. */
static bool is_other_build(const struct script *script, const struct buffer *beside)
{
	struct script_checksum sum = { 0 };
	script_checksum_add(&sum, beside->items, beside->count, script->checksum.count);
	return beside->count && (sum.count != script->checksum.count || sum.crc != script->checksum.crc);
}

static int read_choice(struct map_loader *loader, const struct script *script, const char *path,
		       size_t choice, struct buffer *map_out, struct buffer *script_out)
{
	AUTO_FREE char *script_path = url_script_path(script->name);
	if (loader->store)
		return loader->store->read(loader->store, path, choice, path_base(script_path), map_out,
					   script_out);
	if (choice || !script->files || *path != '/' || path[1] == '/')
		return -ENOENT;
	int status = process_files_read(script->files, path, SOURCE_MAP_MAX_SIZE, map_out);
	if (status == 0)
		process_files_read(script->files, script_path, SOURCE_MAP_MAX_SIZE, script_out);
	return status;
}

static void try_path(struct map_loader *loader, const struct script *script, const char *path, bool is_named,
		     struct kept_search *kept)
{
	for (size_t choice = 0; !kept->parsed; choice++) {
		AUTO_BUFFER text = { 0 };
		AUTO_BUFFER beside = { 0 };
		int status = read_choice(loader, script, path, choice, &text, &beside);
		if (status == -ENOENT && (choice || !is_named))
			return;
		if (status < 0) {
			bool is_remote = url_has_scheme(path) || text_after(path, "//");
			AUTO_FREE char *why =
				is_remote ? xasprintf("%s is never fetched", path)
					  : xasprintf("%s cannot be read (%s)", path, strerror(-status));
			if (is_named || status == -EFBIG)
				complain(&kept->search, script, status != -ENOENT, why);
			if (status == -ENOENT)
				return;
		} else if (is_other_build(script, &beside)) {
			complain(&kept->search, script, *script->map_url,
				 "it came with another build of the script than the one that ran");
		} else {
			try_map(loader, script, &text, path, !is_named || loader->store, kept);
		}
	}
}

static void search(struct map_loader *loader, const struct script *script, struct kept_search *kept)
{
	AUTO_FREE char *script_path = url_script_path(script->name);
	AUTO_FREE char *named = NULL;
	if (script_has_inline_map(script)) {
		AUTO_BUFFER text = { 0 };
		if (url_decode_data(script->map_url, &text))
			try_map(loader, script, &text, script_path, false, kept);
		else
			complain(&kept->search, script, true, "its data: URL is malformed");
		return;
	}
	if (*script->map_url) {
		named = url_resolve_file(script_path, script->map_url);
		try_path(loader, script, named, true, kept);
	}

	// Production builds often leave the comment out, or point it at a server.
	AUTO_FREE char *usual = xasprintf("%s.map", script_path);
	if (*script_path && (!named || strcmp(named, usual) != 0))
		try_path(loader, script, usual, false, kept);
}

const struct map_search *map_loader_find(struct map_loader *loader, const struct script *script)
{
	uint64_t key = script->hash + (script->files ? process_files_serial(script->files) : 0);
	struct map_entry *entry = map_insert(&loader->search_by_script, key);
	struct kept_search *kept = entry->pointer;
	if (!kept)
		search(loader, script, kept = entry->pointer = NEW(struct kept_search));
	kept->used_ns = clock_now_ns();
	if (kept->parsed)
		kept->parsed->used_ns = kept->used_ns;
	return &kept->search;
}

/* A map was last used no earlier than any search that found it, so none is left dangling. */
static void forget(struct map_loader *loader, uint64_t unused_since_ns)
{
	AUTO_VEC(uint64_t) searches = { 0 };
	AUTO_VEC(uint64_t) maps = { 0 };
	map_for_each(entry, &loader->search_by_script) {
		if (((struct kept_search *)entry->pointer)->used_ns < unused_since_ns)
			vec_push(&searches, map_key(entry));
	}
	map_for_each(entry, &loader->parsed_by_hash) {
		if (((struct parsed_map *)entry->pointer)->used_ns < unused_since_ns)
			vec_push(&maps, map_key(entry));
	}
	vec_for_each(key, &searches) {
		AUTO_FREE struct kept_search *kept = map_remove(&loader->search_by_script, *key);
		free(kept->search.path);
		free(kept->search.problem);
	}
	vec_for_each(key, &maps) {
		AUTO_FREE struct parsed_map *parsed = map_remove(&loader->parsed_by_hash, *key);
		loader->kept_bytes -= parsed->bytes;
		error_destroy(parsed->error);
		if (parsed->map)
			source_map_destroy(parsed->map);
	}
}

void map_loader_sweep(struct map_loader *loader)
{
	forget(loader, time_before(clock_now_ns(), IDLE_NS));
}

void map_loader_destroy(struct map_loader *loader)
{
	forget(loader, UINT64_MAX);
	map_deinit(&loader->search_by_script);
	map_deinit(&loader->parsed_by_hash);
	free(loader);
}
