#include "profile/source.h"

#include "base/hash.h"
#include "base/text.h"
#include "format/url.h"
#include "profile/source_index.h"
#include "source_map/mapper.h"

enum { MAX_LINE_SIZE = 200, TAB_WIDTH = 8 };

struct source_file {
	struct buffer text;
	VEC(uint32_t) line_starts;
	uint64_t changed_wall_ns;
};

struct source_files {
	struct source_index *index;
	struct source_mapper *mapper; // NULL without roots.
	struct intern_table strings;
	struct map files; // By the id of the recorded name.
};

struct source_files *source_files_create(const char *const *roots, size_t root_count)
{
	struct source_files *sources = NEW(struct source_files);
	sources->index = source_index_create(roots, root_count);
	if (root_count)
		sources->mapper = source_mapper_create(source_index_maps(sources->index));
	return sources;
}

struct source_mapper *source_files_mapper(const struct source_files *sources)
{
	return sources->mapper;
}

void source_files_destroy(struct source_files *sources)
{
	map_for_each(entry, &sources->files) {
		struct source_file *file = entry->pointer;
		buffer_deinit(&file->text);
		vec_free(&file->line_starts);
		free(file);
	}
	map_deinit(&sources->files);
	if (sources->mapper)
		source_mapper_destroy(sources->mapper);
	source_index_destroy(sources->index);
	intern_table_deinit(&sources->strings);
	free(sources);
}

static struct source_file *read_source(struct source_index *index, const char *path)
{
	struct source_file *file = NEW(struct source_file);
	uint64_t changed_wall_ns;
	if (!*path || !source_index_read(index, path, &file->text, &changed_wall_ns) ||
	    strlen(buffer_text(&file->text)) != file->text.count) {
		buffer_deinit(&file->text);
		return file;
	}

	// Some package stores date every file to the epoch itself, which here would mean "not found".
	file->changed_wall_ns = MAX(changed_wall_ns, 1);
	for (size_t at = 0; at < file->text.count; at += strcspn((char *)file->text.items + at, "\n") + 1)
		vec_push(&file->line_starts, (uint32_t)at);
	return file;
}

static const struct source_file *find_source(struct source_files *sources, const char *name)
{
	struct map_entry *entry = map_insert(&sources->files, intern_string(&sources->strings, name));
	if (!entry->pointer) {
		AUTO_FREE char *path = url_script_path(name);
		entry->pointer = read_source(sources->index, path);
	}
	return entry->pointer;
}

static const char *shown_line(struct intern_table *strings, const uint8_t *start)
{
	AUTO_BUFFER text = { 0 };
	for (const uint8_t *c = start; *c && *c != '\n' && *c != '\r'; c++) {
		bool continues_character = (*c & 0xc0) == 0x80 && text.count < MAX_LINE_SIZE + 3;
		if (text.count >= MAX_LINE_SIZE && !continues_character) {
			buffer_puts(&text, "...");
			break;
		}
		if (*c == '\t')
			buffer_printf(&text, "%*s", (int)(TAB_WIDTH - text.count % TAB_WIDTH), "");
		else
			buffer_u8(&text, *c);
	}
	AUTO_FREE char *printable = text_printable(buffer_text(&text));
	return intern_copy(strings, printable);
}

/* Line 0 says that the file has others. */
static uint64_t line_key(const char *file, uint32_t line)
{
	return hash_bytes(file, strlen(file), line);
}

void profile_add_source_line(struct profile *profile, const char *file, uint32_t line, const char *untrusted)
{
	const char *text = shown_line(&profile->strings, (const uint8_t *)untrusted);
	const struct map_entry *known = map_find(&profile->source_lines, line_key(file, line));
	bool differs = known && known->pointer != text;
	map_insert(&profile->source_lines, line_key(file, line))->pointer = differs ? NULL : (void *)text;
	map_insert(&profile->source_lines, line_key(file, 0))->pointer = NULL;
}

bool profile_has_source(const struct profile *profile, const char *file)
{
	return map_find(&profile->source_lines, line_key(file, 0));
}

const char *source_files_line(struct source_files *sources, const struct profile *profile, const char *file,
			      uint32_t line)
{
	if (profile_has_source(profile, file))
		return map_get(&profile->source_lines, line_key(file, line));
	const struct source_file *source = find_source(sources, file);
	if (line == 0 || line > source->line_starts.count)
		return NULL;
	return shown_line(&sources->strings, source->text.items + source->line_starts.items[line - 1]);
}

uint64_t source_files_changed_wall_ns(struct source_files *sources, const char *file)
{
	return find_source(sources, file)->changed_wall_ns;
}
