#include <inttypes.h>

#include "dump/thread_dump.h"
#include "profile/origin.h"
#include "profile/path.h"

static void write_frame(struct json *json, const struct profile_function *function, uint32_t line)
{
	json_begin_object(json, NULL);
	json_string(json, "name", function->name);
	json_string(json, "file", function->file);
	json_uint(json, "line", line);
	json_string(json, "module", function->module);
	json_string(json, "origin", function->kind == NAME_KERNEL ? "kernel" : origin_name(function->origin));
	json_end_object(json);
}

static void write_id_or_null(struct json *json, const char *key, uint64_t id)
{
	if (id)
		json_uint(json, key, id);
	else
		json_null(json, key);
}

static void write_lock(struct json *json, const struct thread_dump *dump, const struct dumped_thread *thread)
{
	const struct lock_wait *lock = &thread->lock;
	if (!lock->name) {
		json_null(json, "lock");
		return;
	}
	AUTO_FREE char *address = lock->remote_addr ? xasprintf("%#" PRIx64, lock->remote_addr) : NULL;
	json_begin_object(json, "lock");
	json_string(json, "name", lock->name);
	json_string_or_null(json, "address", address);
	json_string_or_null(json, "holder", lock->holder);
	write_id_or_null(
		json, "holder_tid",
		thread->holder == DUMP_NOBODY ? 0 : dumped_thread_id(&dump->threads.items[thread->holder]));
	json_end_object(json);
}

static void begin_thread(struct json *json, const struct thread_dump *dump,
			 const struct dumped_thread *thread)
{
	json_begin_object(json, NULL);
	json_string(json, "name", thread->name);
	json_uint(json, "tid", dumped_thread_id(thread));
	json_bool(json, "virtual", thread->virtual_id);
	write_lock(json, dump, thread);
}

static void write_thread(struct json *json, const struct thread_dump *dump,
			 const struct dumped_thread *thread)
{
	begin_thread(json, dump, thread);
	json_string(json, "state", dumped_state_name(thread->state));
	if (thread->virtual_id)
		write_id_or_null(json, "carrier_tid", (uint64_t)thread->tid);
	AUTO_PATH path = { 0 };
	call_path_of_stack(dump->profile, thread->stack, &path);
	json_begin_array(json, "frames");
	for (size_t i = path.count; i--;)
		write_frame(json, &dump->profile->functions.items[path.items[i].function],
			    path.items[i].line);
	json_end_array(json);
	json_end_object(json);
}

static void write_deadlock(struct json *json, const struct thread_dump *dump, const struct deadlock *deadlock)
{
	json_begin_object(json, NULL);
	json_begin_array(json, "threads");
	vec_for_each(index, deadlock) {
		begin_thread(json, dump, &dump->threads.items[*index]);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void thread_dump_write_json(const struct thread_dump *dump, struct json *json)
{
	listed_process_write_json(&dump->process, json);
	JSON_ARRAY(json, "threads", thread, &dump->threads, write_thread(json, dump, thread));
	JSON_ARRAY(json, "deadlocks", deadlock, &dump->deadlocks, write_deadlock(json, dump, deadlock));
	json_begin_array(json, "warnings");
	vec_for_each(note, &dump->profile->notes) {
		if (note->warning)
			json_string(json, NULL, note->text);
	}
	json_end_array(json);
}
