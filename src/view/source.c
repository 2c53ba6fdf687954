#include "view/source.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"

enum { MAX_FILE_SIZE = 64 << 20, MAX_LINE_SIZE = 200, MAX_INDEXED_FILES = 1000000, TAB_WIDTH = 8 };

struct source_file {
	struct buffer text;
	VEC(uint32_t) line_starts;
	uint64_t changed_wall_ns;
};

struct sources {
	const char *const *folders;
	size_t folder_count;
	bool indexed;
	VEC(const char *) index; // The paths of all files below the folders, by base name.
	struct intern_table strings;
	struct map files; // By the id of the recorded name.
};

struct sources *sources_create(const char *const *folders, size_t folder_count)
{
	struct sources *sources = NEW(struct sources);
	sources->folders = folders;
	sources->folder_count = folder_count;
	return sources;
}

void sources_destroy(struct sources *sources)
{
	map_for_each(entry, &sources->files) {
		struct source_file *file = entry->pointer;
		buffer_deinit(&file->text);
		vec_free(&file->line_starts);
		free(file);
	}
	map_deinit(&sources->files);
	vec_free(&sources->index);
	intern_table_deinit(&sources->strings);
	free(sources);
}

static void index_folder(struct sources *sources, const char *folder)
{
	AUTO_FREE char *root = xstrdup(folder);
	FTS *walk = fts_open((char *[]){ root, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	if (!walk)
		return;
	for (FTSENT *entry; sources->index.count < MAX_INDEXED_FILES && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D && entry->fts_level > 0 && entry->fts_name[0] == '.')
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
			vec_push(&sources->index, intern_copy(&sources->strings, entry->fts_path));
	}
	fts_close(walk);
}

static int compare_base_names(const void *left, const void *right)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;
	return strcmp(path_base(a), path_base(b)) ?: strcmp(a, b);
}

/* How many whole names two paths have in common at their ends. */
static size_t common_tail(const char *a, const char *b)
{
	size_t names = 0;
	for (size_t i = strlen(a), k = strlen(b);; i--, k--) {
		bool a_begins = i == 0 || a[i - 1] == '/', b_begins = k == 0 || b[k - 1] == '/';
		names += a_begins && b_begins;
		if (i == 0 || k == 0 || a[i - 1] != b[k - 1])
			return names;
	}
}

/* NULL also if two fit equally well: no text is better than another file's. */
static const char *find_in_folders(struct sources *sources, const char *path)
{
	if (!sources->indexed) {
		for (size_t i = 0; i < sources->folder_count; i++)
			index_folder(sources, sources->folders[i]);
		vec_sort(&sources->index, compare_base_names);
		sources->indexed = true;
	}

	const char *base = path_base(path), *best = NULL;
	size_t longest = 0;
	for (size_t i = vec_partition_point(&sources->index, item, strcmp(path_base(*item), base) < 0);
	     i < sources->index.count && strcmp(path_base(sources->index.items[i]), base) == 0; i++) {
		size_t tail = common_tail(sources->index.items[i], path);
		if (tail >= longest && sources->index.items[i] != best)
			best = tail > longest ? sources->index.items[i] : NULL;
		longest = MAX(longest, tail);
	}
	return best;
}

static void read_source(const char *path, struct source_file *file)
{
	// The path is untrusted. Opening a device can have effects, and the kernel's files claim to be empty.
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return;
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fd_read_all(fd, MAX_FILE_SIZE, &file->text) != 0 ||
	    strlen(buffer_text(&file->text)) != file->text.count) {
		buffer_deinit(&file->text);
		return;
	}

	file->changed_wall_ns = timespec_ns(status.st_mtim);
	for (size_t at = 0; at < file->text.count; at += strcspn((char *)file->text.items + at, "\n") + 1)
		vec_push(&file->line_starts, (uint32_t)at);
}

static const struct source_file *find_source(struct sources *sources, const char *name)
{
	struct map_entry *entry = map_insert(&sources->files, intern_string(&sources->strings, name));
	if (!entry->pointer) {
		const char *path = text_after(name, "file://") ?: name;
		entry->pointer = NEW(struct source_file);
		read_source(find_in_folders(sources, path) ?: path, entry->pointer);
	}
	return entry->pointer;
}

const char *sources_line(struct sources *sources, const char *file, uint32_t line)
{
	const struct source_file *source = find_source(sources, file);
	if (line == 0 || line > source->line_starts.count)
		return NULL;

	AUTO_BUFFER text = { 0 };
	for (const uint8_t *c = source->text.items + source->line_starts.items[line - 1];
	     *c && *c != '\n' && *c != '\r'; c++) {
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
	return intern_copy(&sources->strings, printable);
}

uint64_t sources_changed_wall_ns(struct sources *sources, const char *file)
{
	return find_source(sources, file)->changed_wall_ns;
}
