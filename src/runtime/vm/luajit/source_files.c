#include "runtime/vm/luajit/source_files.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

enum { MAX_SOURCES = 1 << 14, MAX_DEFINITIONS = 1 << 19, MAX_WATCHED_FILES = 64 };

/* The times of files and of a process's start are those of the kernel's last tick. */
#define TICK_NS (10 * NS_PER_MS)

struct lua_source_file {
	const struct process *process;
	char *path; // NULL for a chunk that was loaded from a string.
	struct lua_source source;
	uint64_t changed_wall_ns; // 0 if there is no such file.
	bool is_watched;
};

void lua_source_files_init(struct lua_source_files *sources, const struct process *process)
{
	*sources = (struct lua_source_files){ process };
	if (!process->live)
		return;
	sources->files = process_files_create(process->pid, process->root_fd, process->mounts_fd);
	AUTO_FREE char *link = xasprintf("/proc/%d/cwd", process->pid);
	char folder[PATH_MAX];
	ssize_t length = readlink(link, folder, sizeof(folder));
	sources->folders[0] = length > 0 ? xstrndup(folder, (size_t)length) : NULL;
	sources->folders[1] = process_getenv(process, "PWD");
}

static uint64_t changed_wall_ns(const struct process *process, const char *path)
{
	AUTO_FD fd = process_open_file(process, path);
	struct stat status;
	return fd >= 0 && fstat(fd, &status) == 0
		       ? ((uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec) | 1
		       : 0;
}

static void drop_file(void *pointer)
{
	AUTO_FREE struct lua_source_file *file = pointer;
	free(file->path);
	lua_source_deinit(&file->source);
}

/* A file that is still there may have been edited, so that another read would not give what runs. */
static bool is_needed(const void *pointer)
{
	const struct lua_source_file *file = pointer;
	return file->is_watched || (file->path && changed_wall_ns(file->process, file->path));
}

static const struct cache_policy policy = { CACHE_LONG_IDLE_NS, drop_file, is_needed };

static void forget(struct lua_source_files *sources)
{
	cache_clear(&sources->by_path, &policy);
	cache_clear(&sources->by_chunk, &policy);
	sources->watched.count = sources->definition_count = 0;
}

static size_t definitions_in(const struct map *files)
{
	size_t count = 0;
	map_for_each(entry, files)
		count += ((const struct lua_source_file *)entry->pointer)->source.count;
	return count;
}

void lua_source_files_expire(struct lua_source_files *sources, uint64_t now_ns)
{
	// The two age in step.
	cache_expire(&sources->by_chunk, &policy, now_ns);
	if (cache_expire(&sources->by_path, &policy, now_ns))
		sources->definition_count =
			definitions_in(&sources->by_path.older) + definitions_in(&sources->by_chunk.older);
}

void lua_source_files_deinit(struct lua_source_files *sources)
{
	forget(sources);
	for (size_t i = 0; i < ARRAY_SIZE(sources->folders); i++)
		free(sources->folders[i]);
	vec_free(&sources->watched);
	process_files_drop(sources->files);
}

bool lua_source_files_check(struct lua_source_files *sources)
{
	uint64_t epoch = memory_epoch(sources->process->memory);
	bool has_changed = false;
	for (size_t i = 0; epoch != sources->checked_epoch && i < sources->watched.count; i++) {
		struct lua_source_file *file = sources->watched.items[i];
		uint64_t now = file->source.count ? changed_wall_ns(sources->process, file->path) : 0;
		if (now && now != file->changed_wall_ns) {
			lua_source_deinit(&file->source);
			has_changed = true;
		}
	}
	sources->checked_epoch = epoch;
	return has_changed;
}

static struct lua_source_file *find_file(struct lua_source_files *sources, const char *path, uint64_t time_ns)
{
	struct map_entry *entry = cache_insert(&sources->by_path, hash_bytes(path, strlen(path), 0));
	if (entry->pointer)
		return entry->pointer;
	struct lua_source_file *file = entry->pointer = NEW(struct lua_source_file);
	*file = (struct lua_source_file){ sources->process, xstrdup(path) };
	AUTO_BUFFER text = { 0 };
	if (!sources->files || process_files_read(sources->files, path, LUA_MAX_SOURCE_SIZE, &text) != 0)
		return file;

	// Text that is newer than the sample is not what ran.
	file->changed_wall_ns = changed_wall_ns(sources->process, path);
	uint64_t now_wall_ns = clock_wall_ns(),
		 sampled_wall_ns = now_wall_ns - time_before(clock_now_ns(), time_ns);
	if (file->changed_wall_ns > sources->process->began_wall_ns + 2 * TICK_NS &&
	    file->changed_wall_ns + TICK_NS > sampled_wall_ns && file->changed_wall_ns <= now_wall_ns)
		return file;
	lua_source_read(&file->source, buffer_text(&text), text.count);
	sources->definition_count += file->source.count;
	file->is_watched = file->changed_wall_ns >= sources->process->began_wall_ns &&
			   sources->watched.count < MAX_WATCHED_FILES;
	if (file->is_watched)
		vec_push(&sources->watched, file);
	return file;
}

static struct lua_source_file *find_string(struct lua_source_files *sources, const struct lua_chunk *chunk)
{
	struct map_entry *entry = cache_insert(&sources->by_chunk, chunk->shared.serial);
	if (!entry->pointer) {
		struct lua_source_file *file = entry->pointer = NEW(struct lua_source_file);
		lua_source_read(&file->source, chunk->name, strlen(chunk->name));
		sources->definition_count += file->source.count;
	}
	return entry->pointer;
}

static const struct lua_definition *definition_in(const struct lua_source_file *file,
						  const struct lua_function *function)
{
	return lua_source_find(&file->source, function->first_line, function->last_line,
			       function->parameters_hash);
}

struct lua_found_source lua_source_files_find(struct lua_source_files *sources,
					      const struct lua_function *function, uint64_t time_ns)
{
	if (cache_count(&sources->by_path) + cache_count(&sources->by_chunk) > MAX_SOURCES ||
	    sources->definition_count > MAX_DEFINITIONS)
		forget(sources);
	const char *path = text_after(function->chunk->name, "@");
	struct lua_found_source found = { 0 };
	if (!path && !function->chunk->is_label)
		found.definition = definition_in(find_string(sources, function->chunk), function);

	for (size_t i = 0; path && !found.path && i < ARRAY_SIZE(sources->folders); i++) {
		const char *folder = sources->folders[i];
		if (*path != '/' && !folder)
			continue;
		AUTO_FREE char *whole = *path == '/' ? xstrdup(path)
						     : xasprintf("%s/%s", strcmp(folder, "/") ? folder : "",
								 text_after(path, "./") ?: path);
		const struct lua_source_file *file = find_file(sources, whole, time_ns);
		if (file->changed_wall_ns)
			found = (struct lua_found_source){ definition_in(file, function), file->path };
	}
	return found;
}
