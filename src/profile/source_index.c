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

enum { MAX_FILE_SIZE = 64 << 20, MAX_ENTRIES = 1000000 };

struct zip_root {
	void *mapping; // NULL for a root that is none.
	size_t size;
	struct cursor directory;
	uint64_t changed_wall_ns;
};

struct indexed_file {
	const char *path; // Within its root.
	size_t root;
	struct zip_entry zipped;
};

struct source_index {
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
	if (S_ISDIR(status.st_mode))
		return NULL;

	size_t size = (size_t)status.st_size;
	void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapping != MAP_FAILED)
		*archive = (struct zip_root){ mapping, size, .changed_wall_ns = timespec_ns(status.st_mtim) };
	if (archive->mapping && zip_directory(cursor_over(mapping, size), &archive->directory))
		return NULL;
	archive_deinit(archive);
	return error_new(ERROR_BAD_INPUT,
			 "%s is neither a folder nor a zip archive; name one that holds the sources", root);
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
		if (!err)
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

/* NULL also if two in one root fit equally well: no text is better than another file's. */
static const struct indexed_file *find(struct source_index *index, const char *path)
{
	if (!index->archives)
		add_roots(index);
	for (const char *rest; (rest = text_after(path, "./") ?: text_after(path, "../"));)
		path = rest;

	const char *base = path_base(path);
	size_t first = vec_partition_point(&index->entries, entry, strcmp(path_base(entry->path), base) < 0);
	size_t end = vec_partition_point(&index->entries, entry, strcmp(path_base(entry->path), base) <= 0);
	const struct indexed_file *best = NULL;
	size_t most = 0;
	for (size_t i = first; i < end; i++) {
		const struct indexed_file *entry = &index->entries.items[i];
		size_t names = likeness(entry->path, path);
		if (names > most)
			best = entry;
		else if (names == most && best && best->root == entry->root)
			best = NULL;
		most = MAX(most, names);
	}
	return best;
}

static bool read_plain_file(const char *path, struct buffer *text_out, uint64_t *changed_wall_ns_out)
{
	// The path is untrusted. Opening a device can have effects, and the kernel's files claim to be empty.
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return false;
	*changed_wall_ns_out = timespec_ns(status.st_mtim);
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && fd_read_all(fd, MAX_FILE_SIZE, text_out) == 0)
		return true;
	text_out->count = 0;
	return false;
}

bool source_index_read(struct source_index *index, const char *path, struct buffer *text_out,
		       uint64_t *changed_wall_ns_out)
{
	if (read_plain_file(path, text_out, changed_wall_ns_out))
		return true;
	const struct indexed_file *entry = find(index, path);
	if (!entry)
		return false;

	const struct zip_root *archive = &index->archives[entry->root];
	if (!archive->mapping) {
		AUTO_FREE char *found = xasprintf("%s/%s", index->roots[entry->root], entry->path);
		return read_plain_file(found, text_out, changed_wall_ns_out);
	}
	*changed_wall_ns_out = archive->changed_wall_ns;
	return entry->zipped.size <= MAX_FILE_SIZE &&
	       zip_extract(cursor_over(archive->mapping, archive->size), &entry->zipped, text_out);
}
