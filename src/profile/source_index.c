#include "profile/source_index.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "format/zip.h"

enum { MAX_FILE_SIZE = 64 << 20, MAX_ENTRIES = 1000000, MAX_MAPS_TRIED = 16 };

struct zip_root {
	void *mapping; // NULL for a root that is none.
	size_t size;
	struct cursor directory;
	uint64_t changed_wall_ns;
	bool is_map; // The root is one source map.
};

struct indexed_file {
	const char *path; // Within its root.
	size_t root;
	struct zip_entry zipped;
};

struct source_index {
	struct map_store maps;
	const char *const *roots;
	size_t root_count;
	struct zip_root *archives; // One for each root, once they are indexed.
	VEC(struct indexed_file) entries; // By base name, and then by root.
	struct intern_table paths;
};

static void archive_deinit(struct zip_root *archive)
{
	if (archive->mapping)
		munmap(archive->mapping, archive->size);
	archive->mapping = NULL;
}

static struct error *open_root(const char *root, struct zip_root *archive)
{
	struct stat status;
	AUTO_FD fd = open(root, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, &status) != 0)
		return error_from_errno(errno, "cannot open the sources in %s", root);
	archive->is_map = S_ISREG(status.st_mode) && text_ends_with(root, ".map");
	if (S_ISDIR(status.st_mode) || archive->is_map)
		return NULL;

	size_t size = (size_t)status.st_size;
	void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapping != MAP_FAILED)
		*archive = (struct zip_root){ mapping, size, .changed_wall_ns = timespec_ns(status.st_mtim) };
	if (archive->mapping && zip_directory(cursor_over(mapping, size), &archive->directory))
		return NULL;
	archive_deinit(archive);
	return error_new(
		ERROR_BAD_INPUT,
		"%s is neither a folder nor a zip archive, nor a .map file; name one that holds the sources",
		root);
}

struct error *source_root_check(const char *root)
{
	CLEANUP(archive_deinit) struct zip_root archive = { 0 };
	return open_root(root, &archive);
}

struct source_index *source_index_create(const char *const *roots, size_t root_count)
{
	struct source_index *index = NEW(struct source_index);
	index->roots = roots;
	index->root_count = root_count;
	return index;
}

void source_index_destroy(struct source_index *index)
{
	for (size_t i = 0; index->archives && i < index->root_count; i++)
		archive_deinit(&index->archives[i]);
	free(index->archives);
	vec_free(&index->entries);
	intern_table_deinit(&index->paths);
	free(index);
}

static void add_archive(struct source_index *index, size_t root)
{
	struct cursor directory = index->archives[root].directory;
	for (struct zip_entry zipped; index->entries.count < MAX_ENTRIES && zip_next(&directory, &zipped);) {
		uint32_t path = intern(&index->paths, zipped.name.next, zipped.name.left, NULL);
		vec_push(&index->entries,
			 (struct indexed_file){ intern_get(&index->paths, path), root, zipped });
	}
}

static void add_folder(struct source_index *index, size_t root)
{
	AUTO_FREE char *top = xasprintf("%s/.", index->roots[root]);
	FTS *walk = fts_open((char *[]){ top, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	if (!walk)
		return;
	for (FTSENT *found; index->entries.count < MAX_ENTRIES && (found = fts_read(walk));) {
		if (found->fts_level == FTS_ROOTLEVEL || found->fts_info == FTS_DP)
			continue;
		const char *path = found->fts_path + strlen(top) + 1;
		if (found->fts_info != FTS_D)
			vec_push(&index->entries,
				 (struct indexed_file){ intern_copy(&index->paths, path), root });
		else if (found->fts_name[0] == '.')
			fts_set(walk, found, FTS_SKIP);
	}
	fts_close(walk);
}

static int compare_entries(const void *left, const void *right)
{
	const struct indexed_file *a = left, *b = right;
	return strcmp(path_base(a->path), path_base(b->path)) ?: COMPARE(a->root, b->root);
}

static void add_roots(struct source_index *index)
{
	index->archives = xcalloc(index->root_count, sizeof(*index->archives));
	for (size_t root = 0; root < index->root_count; root++) {
		SCOPED(error) err = open_root(index->roots[root], &index->archives[root]);
		if (index->archives[root].is_map)
			vec_push(&index->entries,
				 (struct indexed_file){ path_base(index->roots[root]), root });
		else if (!err)
			(index->archives[root].mapping ? add_archive : add_folder)(index, root);
	}
	vec_sort(&index->entries, compare_entries);
}

/*
 * How many whole names the paths have in common at their ends. An absolute path may have begun anywhere,
 * but every name of a relative one counts: org/a/Main.java is not com/b/Main.java.
 */
static size_t likeness(const char *candidate, const char *wanted)
{
	size_t names = 0;
	for (size_t i = strlen(candidate), k = strlen(wanted);; i--, k--) {
		bool both_begin = (i == 0 || candidate[i - 1] == '/') && (k == 0 || wanted[k - 1] == '/');
		names += both_begin;
		if (i == 0 || k == 0 || candidate[i - 1] != wanted[k - 1])
			return both_begin || wanted[0] == '/' ? names : 0;
	}
}

/* The entries that have one base name. */
static const struct indexed_file *find_namesakes(struct source_index *index, const char *base,
						 size_t *count_out)
{
	if (!index->archives)
		add_roots(index);
	size_t first = vec_partition_point(&index->entries, entry, strcmp(path_base(entry->path), base) < 0);
	*count_out = vec_partition_point(&index->entries, entry, strcmp(path_base(entry->path), base) <= 0) -
		     first;
	return *count_out ? &index->entries.items[first] : NULL;
}

/* NULL also if two in one root fit equally well: no text is better than another file's. */
static const struct indexed_file *find(struct source_index *index, const char *path)
{
	for (const char *rest; (rest = text_after(path, "./") ?: text_after(path, "../"));)
		path = rest;

	size_t count, most = 0;
	const struct indexed_file *entries = find_namesakes(index, path_base(path), &count), *best = NULL;
	for (size_t i = 0; i < count; i++) {
		size_t names = likeness(entries[i].path, path);
		if (names > most)
			best = &entries[i];
		else if (names == most && best && best->root == entries[i].root)
			best = NULL;
		most = MAX(most, names);
	}
	return best;
}

static int read_plain_file(const char *path, size_t max_size, struct buffer *text_out,
			   uint64_t *changed_wall_ns_out)
{
	// The path is untrusted. Opening a device can have effects, and the kernel's files claim to be empty.
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return -EINVAL;
	*changed_wall_ns_out = timespec_ns(status.st_mtim);
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	int result = fd < 0 ? -errno : fd_read_all(fd, max_size, text_out);
	if (result < 0)
		text_out->count = 0;
	return result;
}

static int read_entry(const struct source_index *index, const struct indexed_file *entry, size_t max_size,
		      struct buffer *text_out, uint64_t *changed_wall_ns_out)
{
	const struct zip_root *archive = &index->archives[entry->root];
	const char *root = index->roots[entry->root];
	if (!archive->mapping) {
		AUTO_FREE char *found =
			archive->is_map ? xstrdup(root) : xasprintf("%s/%s", root, entry->path);
		return read_plain_file(found, max_size, text_out, changed_wall_ns_out);
	}
	*changed_wall_ns_out = archive->changed_wall_ns;
	if (entry->zipped.size > max_size)
		return -EFBIG;
	return zip_extract(cursor_over(archive->mapping, archive->size), &entry->zipped, text_out) ? 0
												   : -EINVAL;
}

bool source_index_read(struct source_index *index, const char *path, struct buffer *text_out,
		       uint64_t *changed_wall_ns_out)
{
	if (read_plain_file(path, MAX_FILE_SIZE, text_out, changed_wall_ns_out) == 0)
		return true;
	const struct indexed_file *entry = find(index, path);
	return entry && read_entry(index, entry, MAX_FILE_SIZE, text_out, changed_wall_ns_out) == 0;
}

static int by_likeness(const void *left, const void *right, void *path)
{
	const struct indexed_file *a = left, *b = right;
	return COMPARE(likeness(b->path, path), likeness(a->path, path))
		       ?: COMPARE(a->root, b->root)
				  ?: strcmp(a->path, b->path);
}

static bool are_neighbours(const struct indexed_file *a, const struct indexed_file *b)
{
	size_t folder = (size_t)(path_base(a->path) - a->path);
	return a->root == b->root && strncmp(a->path, b->path, folder) == 0 &&
	       path_base(b->path) == b->path + folder;
}

/* Unlike a source file, a map can be checked against its script, so every namesake gets its turn. */
static int read_map(struct map_store *store, const char *path, size_t choice, const char *script_name,
		    struct buffer *map_out, struct buffer *script_out)
{
	struct source_index *index = container_of(store, struct source_index, maps);
	size_t count;
	const struct indexed_file *namesakes = find_namesakes(index, path_base(path), &count);
	if (choice >= MIN(count, MAX_MAPS_TRIED))
		return -ENOENT;
	AUTO_FREE struct indexed_file *maps = xmemdup(namesakes, count * sizeof(*maps));
	qsort_r(maps, count, sizeof(*maps), by_likeness, (void *)path);

	uint64_t changed_wall_ns;
	const struct indexed_file *scripts = find_namesakes(index, script_name, &count);
	for (size_t i = 0; i < count; i++) {
		if (are_neighbours(&maps[choice], &scripts[i]))
			read_entry(index, &scripts[i], SOURCE_MAP_MAX_SIZE, script_out, &changed_wall_ns);
	}
	if (index->archives[maps[choice].root].is_map) {
		const char *root = index->roots[maps[choice].root];
		AUTO_FREE char *beside =
			xasprintf("%.*s%s", (int)(path_base(root) - root), root, script_name);
		read_plain_file(beside, SOURCE_MAP_MAX_SIZE, script_out, &changed_wall_ns);
	}
	return read_entry(index, &maps[choice], SOURCE_MAP_MAX_SIZE, map_out, &changed_wall_ns);
}

struct map_store *source_index_maps(struct source_index *index)
{
	index->maps.read = read_map;
	return &index->maps;
}
