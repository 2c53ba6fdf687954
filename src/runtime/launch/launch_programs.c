#include "runtime/launch/launch_programs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

enum { MAX_WORDS = 512, SCRIPT_HEAD_SIZE = 16 << 10 };

#define SHELL_SEPARATORS " \t\n\"'`;&|()="

struct program_search {
	const char *path_variable;
	bool (*is_wanted)(struct image *image);
	struct launch_programs found;
	unsigned words;
};

static void try_words(struct program_search *search, const char *text, bool in_script);

/* @return Whether there is such a file. */
static bool try_file(struct program_search *search, const char *path, bool in_script)
{
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return false;
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	AUTO_FREE char *head = xcalloc(1, SCRIPT_HEAD_SIZE + 1);
	fd_read_at(fd, head, SCRIPT_HEAD_SIZE, 0);
	if (text_after(head, "#!") || text_ends_with(path, ".sh")) {
		if (!in_script)
			try_words(search, head, true);
	} else if (fd >= 0 && status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) {
		SCOPED(image) image = image_from_file(fd_take(&fd), path, -1);
		if (image && search->is_wanted(image))
			vec_push(&search->found, TAKE(image));
	}
	return true;
}

static void try_on_path(struct program_search *search, const char *name)
{
	AUTO_FREE char *folders = xstrdup(search->path_variable);
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
		if (try_file(search, path, false))
			return;
	}
}

/* Of a script's many words, only the paths are worth a look. */
static void try_words(struct program_search *search, const char *text, bool in_script)
{
	AUTO_FREE char *copy = xstrdup(text);
	for (char *rest = copy, *word;
	     search->words < MAX_WORDS && (word = strsep(&rest, SHELL_SEPARATORS));) {
		bool is_path = strchr(word, '/');
		if (!*word || (in_script && !is_path))
			continue;
		search->words++;
		if (!try_file(search, word, in_script) && !is_path)
			try_on_path(search, word);
	}
}

struct launch_programs launch_programs_find(const struct launch_setup *setup, const char *usual_name,
					    bool (*is_wanted)(struct image *image))
{
	struct program_search search = { launch_getenv(setup, "PATH") ?: "/usr/bin", is_wanted };
	for (char *const *word = setup->argv; *word && search.words++ < MAX_WORDS; word++) {
		if (!strchr(*word, '/') || !try_file(&search, *word, false))
			try_words(&search, *word, false);
	}
	if (!search.found.count) {
		AUTO_FREE char *of_package = xasprintf("node_modules/.bin/%s", usual_name);
		try_file(&search, of_package, false);
		try_on_path(&search, usual_name);
	}
	return search.found;
}

void launch_programs_deinit(struct launch_programs *programs)
{
	vec_for_each(image, programs)
		image_drop(*image);
	vec_free(programs);
}

bool program_has_text(struct image *image, const char *text)
{
	uint64_t elf_vaddr;
	return image_find_bytes(image, 0, text, strlen(text), &elf_vaddr);
}
