#include <dirent.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/runtime.h"

static char **find_setting(const struct launch_setup *setup, const char *name)
{
	vec_for_each(setting, &setup->environment) {
		const char *rest = text_after(*setting, name);
		if (rest && *rest == '=')
			return setting;
	}
	return NULL;
}

const char *launch_getenv(const struct launch_setup *setup, const char *name)
{
	char **setting = find_setting(setup, name);
	return setting ? *setting + strlen(name) + 1 : getenv(name);
}

void launch_setenv(struct launch_setup *setup, const char *name, const char *value)
{
	char *text = xasprintf("%s=%s", name, value), **setting = find_setting(setup, name);
	if (setting) {
		free(*setting);
		*setting = text;
	} else {
		vec_push(&setup->environment, text);
	}
}

void launch_setenv_default(struct launch_setup *setup, const char *name, const char *value)
{
	if (!launch_getenv(setup, name))
		launch_setenv(setup, name, value);
}

bool launch_gave(const struct target *target, const char *name)
{
	const struct launch_setup *setup = target->options->launch;
	if (!setup || !find_setting(setup, name))
		return false;
	AUTO_FREE char *actual = process_getenv(target->process, name);
	return !actual || strcmp(actual, launch_getenv(setup, name)) == 0;
}

const char *launch_scratch_dir(struct launch_setup *setup)
{
	if (!setup->scratch_dir) {
		// A relative path would not do, since the command may change its working folder.
		const char *chosen = getenv("TMPDIR") ?: "";
		AUTO_FREE char *path = xasprintf("%s/jitsight-XXXXXX", *chosen == '/' ? chosen : "/tmp");
		if (mkdtemp(path))
			setup->scratch_dir = TAKE(path);
	}
	return setup->scratch_dir;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *where)
{
	remove(path);
	return 0;
}

static void remove_files_beside(const char *folder)
{
	AUTO_FREE char *copy = xstrdup(folder), *prefix = xasprintf("%s.", path_base(folder));
	DIR *parent = opendir(dirname(copy));
	if (!parent)
		return;
	for (const struct dirent *entry; (entry = readdir(parent));) {
		if (text_after(entry->d_name, prefix))
			unlinkat(dirfd(parent), entry->d_name, 0);
	}
	closedir(parent);
}

void launch_setup_deinit(struct launch_setup *setup)
{
	enum { MAX_OPEN_FOLDERS = 16 };

	if (setup->scratch_dir) {
		remove_files_beside(setup->scratch_dir);
		nftw(setup->scratch_dir, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	}
	free(TAKE(setup->scratch_dir));
	vec_for_each(setting, &setup->environment)
		free(*setting);
	vec_free(&setup->environment);
}
