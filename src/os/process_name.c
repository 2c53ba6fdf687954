#include "os/process_name.h"

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "base/map.h"
#include "base/rooted.h"
#include "base/text.h"
#include "os/java_arguments.h"

enum { MAX_ARGUMENT_FILES_SIZE = 16 << 20, MAX_ARGUMENT_FILES = 64, MAX_ANCESTORS = 1024 };

struct argument_list {
	char **items;
	size_t count, capacity;
};

/* "" if it cannot be read. */
static char *read_link(pid_t pid, const char *name)
{
	AUTO_FREE char *link = xasprintf("/proc/%d/%s", pid, name);
	char path[PATH_MAX];
	path[MAX(readlink(link, path, sizeof(path) - 1), 0)] = '\0';
	char *deleted = strstr(path, " (deleted)");
	return xstrndup(path, deleted ? (size_t)(deleted - path) : sizeof(path));
}

/* Gives at least one. */
static struct argument_list split(struct buffer *arguments)
{
	struct argument_list list = { 0 };
	char *text = buffer_text(arguments);
	vec_push(&list, text);
	for (size_t at = 0; (at += strlen(text + at) + 1) < arguments->count;)
		vec_push(&list, text + at);
	return list;
}

static bool put_argument_file(pid_t pid, const char *path, struct buffer *arguments)
{
	AUTO_FREE char *root = xasprintf("/proc/%d/root", pid), *folder = read_link(pid, "cwd");
	AUTO_FREE char *whole = xasprintf("%s/%s", path[0] == '/' ? "" : folder, path);
	AUTO_FD root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD fd = root_fd < 0 ? -1 : rooted_open(root_fd, whole);
	AUTO_BUFFER text = { 0 };
	if (fd < 0 || arguments->count >= MAX_ARGUMENT_FILES_SIZE ||
	    fd_read_all(fd, MAX_ARGUMENT_FILES_SIZE, &text) != 0)
		return false;
	java_arguments_parse(buffer_text(&text), arguments);
	return true;
}

/* A file after the main class is the application's business, and is left as it is. */
static void expand_argument_files(pid_t pid, struct buffer *arguments)
{
	AUTO_FREE struct argument_list list = split(arguments);
	if (strcmp(path_base(list.items[0]), "java") != 0)
		return;
	size_t end = command_line_find_main(list.items, list.count).index ?: list.count, files = 0;
	struct buffer expanded = { 0 };
	for (size_t i = 0; i < list.count; i++) {
		const char *argument = list.items[i];
		if (i >= end || argument[0] != '@' || files++ >= MAX_ARGUMENT_FILES ||
		    !put_argument_file(pid, argument + 1, &expanded))
			buffer_put(&expanded, argument, strlen(argument) + 1);
	}
	buffer_deinit(arguments);
	*arguments = expanded;
}

static bool is_title(pid_t pid, const struct argument_list *list)
{
	if (list->count > 1 || !strchr(list->items[0], ' '))
		return false;
	AUTO_FREE char *program = read_link(pid, "exe");
	return strcmp(path_base(program), path_base(list->items[0])) != 0;
}

bool process_name_read(struct process_name *name, pid_t pid)
{
	pid = proc_living_thread(pid);

	// A title is padded to the length of the arguments that it replaced.
	struct buffer *arguments = &name->arguments;
	proc_read_file(pid, "cmdline", arguments);
	while (arguments->count && strchr(" ", *vec_last(arguments)))
		arguments->count--;
	if (!arguments->count)
		return false;
	expand_argument_files(pid, arguments);

	AUTO_FREE struct argument_list list = split(arguments);
	name->main = command_line_find_main(list.items, list.count);
	name->is_title = is_title(pid, &list);
	bool is_whole = name->is_title || name->main.kind == MAIN_CLASS;
	name->name = xstrdup(is_whole ? name->main.text : main_argument_short_name(&name->main));

	AUTO_BUFFER command = { 0 };
	buffer_puts(&command, name->main.text);
	for (size_t i = name->main.index + 1; i < list.count; i++)
		buffer_printf(&command, " %s", list.items[i]);
	name->command = xstrdup(buffer_text(&command));
	return true;
}

void process_name_deinit(struct process_name *name)
{
	free(name->name);
	free(name->command);
	buffer_deinit(&name->arguments);
}

/* "srv/app.py" is also "app.py", and "shop/com.shop.Main" is "shop.Main" and "Main". */
static bool ends_in(const char *text, const char *wanted, const char *separators)
{
	size_t before = strlen(text) - strlen(wanted);
	return text_ends_with(text, wanted) && (!before || strchr(separators, text[before - 1]));
}

/* As in "puma: cluster worker 0: 17 [shop]", it begins with the server, and may end with the application. */
static bool title_fits(const char *title, const char *wanted)
{
	AUTO_FREE char *server = xstrndup(title, strcspn(title, ": ")), *tag = xasprintf("[%s]", wanted);
	return strcmp(title, wanted) == 0 || ends_in(server, wanted, "/") || text_ends_with(title, tag);
}

static bool program_fits(const struct process_name *name, pid_t pid, const char *wanted)
{
	const char *first = (const char *)name->arguments.items;
	AUTO_FREE char *program = read_link(pid, "exe"), *short_name = proc_thread_name(pid, pid);
	return (name->is_title ? title_fits(first, wanted) : ends_in(first, wanted, "/")) ||
	       ends_in(program, wanted, "/") || (short_name && strcmp(short_name, wanted) == 0);
}

static bool fits(pid_t pid, const char *wanted, bool started_us)
{
	CLEANUP(process_name_deinit) struct process_name name = { 0 };
	if (pid == getpid() || !process_name_read(&name, pid))
		return false;
	enum main_kind kind = name.main.kind;
	return (kind != MAIN_PROGRAM && ends_in(name.main.text, wanted, kind == MAIN_CLASS ? "/." : "/")) ||
	       (!started_us && program_fits(&name, pid, wanted));
}

static struct pid_list list_ancestors(pid_t pid)
{
	struct pid_list ancestors = { 0 };
	while ((pid = proc_parent(pid)) && ancestors.count < MAX_ANCESTORS)
		vec_push(&ancestors, pid);
	return ancestors;
}

static bool has_master_among(const struct map *fitting, pid_t pid)
{
	AUTO_FREE struct pid_list ancestors = list_ancestors(pid);
	vec_for_each(ancestor, &ancestors) {
		if (map_find(fitting, (uint32_t)*ancestor) && proc_runs_same_file(pid, *ancestor))
			return true;
	}
	return false;
}

void process_name_search(const char *wanted, struct pid_list *pids_out)
{
	AUTO_FREE struct pid_list all = { 0 }, ancestors = list_ancestors(getpid());
	CLEANUP(map_deinit) struct map started_us = { 0 }, fitting = { 0 };
	vec_for_each(pid, &ancestors)
		map_insert(&started_us, (uint32_t)*pid);
	proc_list_processes(&all);
	vec_for_each(pid, &all) {
		if (fits(*pid, wanted, map_find(&started_us, (uint32_t)*pid)))
			map_insert(&fitting, (uint32_t)*pid);
	}
	vec_for_each(pid, &all) {
		if (map_find(&fitting, (uint32_t)*pid) && !has_master_among(&fitting, *pid))
			vec_push(pids_out, *pid);
	}
}
