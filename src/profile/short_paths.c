#include "profile/short_paths.h"

#include "base/text.h"
#include "profile/namesakes.h"

const char *path_tail(const char *path, size_t count)
{
	const char *tail = path + strlen(path);
	while (tail > path && (tail[-1] != '/' || --count))
		tail--;
	return tail;
}

size_t path_tail_to_differ(const char *a, const char *b)
{
	size_t count = 1;
	for (const char *in_a = a + strlen(a), *in_b = b + strlen(b);
	     in_a > a && in_b > b && *--in_a == *--in_b;)
		count += *in_a == '/';
	return strcmp(a, b) == 0 ? 1 : count;
}

/* The number of bytes in which two paths end alike. */
static size_t common_end(const struct interned *a, const struct interned *b)
{
	size_t size = 0;
	while (size < MIN(a->size, b->size) && a->bytes[a->size - 1 - size] == b->bytes[b->size - 1 - size])
		size++;
	return size;
}

static int compare_backwards(const void *left, const void *right, void *paths)
{
	const struct interned *a = (struct interned *)paths + *(const uint32_t *)left;
	const struct interned *b = (struct interned *)paths + *(const uint32_t *)right;
	size_t same = common_end(a, b);
	if (same == MIN(a->size, b->size))
		return COMPARE(a->size, b->size);
	return COMPARE(a->bytes[a->size - 1 - same], b->bytes[b->size - 1 - same]);
}

/* For each path, the most bytes that its end shares with another's. Sorted, that is with a neighbour. */
static size_t *measure_shared_ends(const struct intern_table *paths)
{
	size_t count = paths->keys.count, *shared = xcalloc(count, sizeof(*shared));
	AUTO_FREE uint32_t *order = xcalloc(count, sizeof(*order));
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_backwards, paths->keys.items);
	for (size_t i = 1; i < count; i++) {
		shared[order[i]] = common_end(&paths->keys.items[order[i - 1]], &paths->keys.items[order[i]]);
		shared[order[i - 1]] = MAX(shared[order[i - 1]], shared[order[i]]);
	}
	return shared;
}

/* Java's org/h2/Value.java adds nothing to org.h2.Value.get. */
static bool name_spells_folder(const struct profile_function *function)
{
	const char *name = function->name, *file = function->file, *base = path_base(file);
	while (file < base && *name == (*file == '/' ? '.' : *file))
		name++, file++;
	return file == base && base > function->file;
}

/* Modules are told from modules, and files from files. */
static void assign(struct profile *profile, bool of_files)
{
	CLEANUP(intern_table_deinit) struct intern_table paths = { 0 };
	vec_for_each(function, &profile->functions)
		intern_string(&paths, of_files ? function->file : function->module);
	AUTO_FREE size_t *shared = measure_shared_ends(&paths);
	vec_for_each(function, &profile->functions) {
		if (of_files != (*function->file != '\0'))
			continue;
		const char *path = function_path(function);
		size_t size = name_spells_folder(function) ? 0 : shared[intern_string(&paths, path)];
		// It begins with the component in which the paths part.
		const char *slash = memrchr(path, '/', strlen(path) - size);
		function->short_path = slash ? slash + 1 : path;
	}
}

void short_paths_assign(struct profile *profile)
{
	assign(profile, true);
	assign(profile, false);
}
