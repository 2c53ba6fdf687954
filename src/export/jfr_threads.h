/* A profile's threads as JFR constants. JFR knows only one process, so each is a group of threads. */
#pragma once

#include "export/jfr_types.h"
#include "profile/profile.h"

struct jfr_threads {
	const struct profile *profile;
	struct jfr_writer *writer;
	struct intern_table keys;
	VEC(uint32_t) id_by_key;
	uint32_t *id_by_index; // 0 until it has one.
	struct map uses_by_tid;
	struct intern_table names; // Of threads, each with its process.
	VEC(uint32_t) thread_by_name; // PROFILE_NONE where several share it.
};

struct jfr_threads jfr_threads_of(const struct profile *profile, struct jfr_writer *writer);
void jfr_threads_deinit(struct jfr_threads *threads);

/* These add a constant when it is first asked for, and give its id; or 0, which is null, for no thread. */
uint32_t jfr_thread_id(struct jfr_threads *threads, uint32_t thread);

/** A lock's holder is known only by its name. Unless just one thread has that, it gets one without a tid. */
uint32_t jfr_thread_id_by_name(struct jfr_threads *threads, uint32_t process, const char *name);
