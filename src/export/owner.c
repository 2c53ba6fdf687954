#include "export/owner.h"

#include "profile/programs.h"

static void add(struct owner_frames *frames, struct intern_table *names, const char *kind, const char *name,
		int length)
{
	AUTO_FREE char *text = xasprintf("[%s %.*s]", kind, length, *name ? name : "?");
	frames->items[frames->count++] = intern_copy(names, text);
}

struct owner_frames owner_frames_of(const struct profile *profile, uint32_t thread,
				    struct owner_options options, struct intern_table *names)
{
	struct owner_frames frames = { 0 };
	if (options.processes) {
		const struct profile_process *process =
			&profile->processes.items[profile->threads.items[thread].process];
		if (*process->container)
			add(&frames, names, "container", process->container,
			    container_short_length(process->container));
		add(&frames, names, "process", process->name, INT_MAX);
	}
	if (options.threads)
		add(&frames, names, "thread", profile->threads.items[thread].name, INT_MAX);
	return frames;
}
