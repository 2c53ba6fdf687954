#include "record/process_list.h"

#include "base/hash.h"
#include "base/text.h"
#include "native/image_version.h"
#include "process/mapped_file.h"

#define RUNTIME_OTHER "other JIT"

/* What a mapped file is the runtime of. */
struct file_runtime {
	size_t row; // Of the table of runtimes.
	struct runtime_release release;
};

struct mapping_survey {
	struct process *process;
	struct map *files; // By device and inode: a file_runtime, or NULL for any other file.
	const struct file_runtime *best;
	size_t files_seen;
	bool is_settled, has_generated_code;
};

static bool is_in_file(const struct runtime_ops *ops, struct image *image)
{
	if (ops->release.is_in)
		return ops->release.is_in(image);
	const char *exported = ops->release.symbol ?: ops->hint.symbol;
	struct symbol symbol;
	return exported && image_find_symbol(image, exported, false, &symbol);
}

static struct file_runtime *identify(struct image *image)
{
	for (size_t row = 0; runtime_table[row]; row++) {
		const struct runtime_ops *ops = runtime_table[row];
		if (!is_in_file(ops, image))
			continue;
		struct file_runtime found = { row, { ops->name } };
		if (ops->release.version_prefix)
			found.release.version = image_version_after(image, ops->release.version_prefix);
		if (ops->release.read)
			ops->release.read(image, &found.release);
		return xmemdup(&found, sizeof(found));
	}
	return NULL;
}

static const struct file_runtime *runtime_of_file(struct mapping_survey *survey,
						  const struct mmap_event *mapping)
{
	uint64_t key = hash_bytes(&mapping->inode, sizeof(mapping->inode), mapping->device);
	if (map_find(survey->files, key))
		return map_get(survey->files, key);
	CLEANUP(image_cache_deinit) struct image_cache images = { 0 };
	struct image *image = image_of_listed(&images, survey->process, mapping);
	return image ? map_insert(survey->files, key)->pointer = identify(image) : NULL;
}

/* Where one runtime embeds another, the executable decides, which is mapped first, and then the table. */
static void on_mapping(void *context, const struct mmap_event *mapping, bool executable)
{
	struct mapping_survey *survey = context;
	if (!executable || survey->is_settled)
		return;
	if (mapping_path_is_memory(mapping->path)) {
		survey->has_generated_code |= mapping->path[0] != '[' || text_after(mapping->path, "[anon");
		return;
	}
	const struct file_runtime *found = runtime_of_file(survey, mapping);
	if (found && (!survey->best || found->row < survey->best->row))
		survey->best = found;
	survey->is_settled = !survey->files_seen++ && found;
}

/* @return False if its mappings may not be read. */
static bool describe(struct listed_process *listed, struct map *files)
{
	pid_t tid = proc_living_thread(listed->pid);
	struct mapping_survey survey = { process_create(tid, true, NULL), files };
	bool is_readable = proc_visit_mappings(tid, on_mapping, &survey);
	const struct runtime_release *release = survey.best ? &survey.best->release : NULL;
	listed->runtime.name = release			   ? release->name
			       : survey.has_generated_code ? RUNTIME_OTHER
							   : RUNTIME_NATIVE;
	listed->runtime.version = release && release->version ? xstrdup(release->version) : NULL;
	listed->container = TAKE(survey.process->container);
	process_destroy(survey.process);
	return is_readable;
}

static bool read_process(struct listed_process *listed, pid_t pid, struct map *files)
{
	struct proc_status status;
	if (!proc_read_status(pid, &status))
		return false;
	*listed = (struct listed_process){ pid, status.parent, status.uid };
	return process_name_read(&listed->name, pid) && describe(listed, files);
}

static void forget_files(struct map *files)
{
	map_for_each(entry, files) {
		AUTO_FREE struct file_runtime *file = entry->pointer;
		free(file ? file->release.version : NULL);
	}
	map_deinit(files);
}

bool listed_process_read(struct listed_process *listed, pid_t pid)
{
	CLEANUP(forget_files) struct map files = { 0 };
	return read_process(listed, pid, &files);
}

void listed_process_deinit(struct listed_process *listed)
{
	free(listed->container);
	free(listed->runtime.version);
	process_name_deinit(&listed->name);
}

void listed_process_write_json(const struct listed_process *listed, struct json *json)
{
	json_int(json, "pid", listed->pid);
	json_string(json, "runtime", listed->runtime.name);
	json_string_or_null(json, "version", listed->runtime.version);
	json_string(json, "name", listed->name.name);
	json_string(json, "command", listed->name.command);
	json_int(json, "ppid", listed->parent);
	json_uint(json, "uid", listed->uid);
	json_string_or_null(json, "container", listed->container);
}

void process_list_read(struct process_list *list, bool with_native)
{
	AUTO_FREE struct pid_list pids = { 0 };
	CLEANUP(forget_files) struct map files = { 0 };
	proc_list_processes(&pids);
	vec_for_each(pid, &pids) {
		struct listed_process listed = { 0 };
		bool is_readable = *pid != getpid() && read_process(&listed, *pid, &files);
		list->denied += !is_readable && listed.name.name && proc_is_running(*pid);
		if (is_readable && (with_native || strcmp(listed.runtime.name, RUNTIME_NATIVE) != 0))
			vec_push(&list->processes, listed);
		else
			listed_process_deinit(&listed);
	}
}

void process_list_deinit(struct process_list *list)
{
	vec_for_each(listed, &list->processes)
		listed_process_deinit(listed);
	vec_free(&list->processes);
}
