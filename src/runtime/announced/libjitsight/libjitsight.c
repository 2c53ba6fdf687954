/* Keeps a process's dormant libjitsight handles awake. What they then write is an ordinary jitdump. */
#include "base/clock.h"
#include "runtime/announced/jitdump/listing.h"
#include "runtime/announced/libjitsight/wake_client.h"

#define REPLAY_TIMEOUT_NS (10 * NS_PER_S)

enum { MAX_HANDLES = 64 };

struct handle {
	uint64_t inode;
	struct wake_client client;
	bool answered;
};

struct handles {
	struct runtime runtime;
	struct target *target;
	VEC(struct handle) awake;
};

static void on_mapping(struct runtime *runtime, const struct mapping *mapping)
{
	struct handles *handles = container_of(runtime, struct handles, runtime);
	if (!wake_client_recognises(mapping) || handles->awake.count == MAX_HANDLES ||
	    handles->target->options->rehearsal)
		return;
	vec_for_each(known, &handles->awake) {
		if (known->inode == mapping->inode)
			return;
	}
	struct handle handle = { mapping->inode };
	SCOPED(error) err = wake_client_init(handles->target->process, mapping, &handle.client);
	if (err)
		target_note(handles->target, NOTE_WARNING, "%s", err->message);
	if (handle.client.page) {
		vec_push(&handles->awake, handle);
		handles->target->requests++;
	}
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	if (!wake_client_recognises(mapping) || !target->process->live)
		return NULL;
	if (target->options->read_only && !target->options->wake_dormant && !target->options->rehearsal)
		return error_new(ERROR_DENIED,
				 "libjitsight in process %d was left dormant, so its code is unnamed; leave "
				 "out --read-only",
				 target->process->pid);
	struct handles *handles = NEW(struct handles);
	handles->target = target;
	on_mapping(&handles->runtime, mapping);
	*runtime_out = &handles->runtime;
	return NULL;
}

static struct error *check_answer(const struct target *target, const struct wake_client *client)
{
	int error = wake_client_error(client);
	return error ? error_from_errno(error, "libjitsight in process %d woke, but cannot write its jitdump",
					target->process->pid)
		     : NULL;
}

/* Sampling does not wait for a replay: names reach back to the samples that came before them. */
static void poll_answers(struct runtime *runtime, UNUSED bool last)
{
	struct handles *handles = container_of(runtime, struct handles, runtime);
	vec_for_each(handle, &handles->awake) {
		if (handle->answered || !wake_client_wait(&handle->client, 0))
			continue;
		handle->answered = true;
		handles->target->answers++;
		SCOPED(error) err = check_answer(handles->target, &handle->client);
		if (err)
			target_note(handles->target, NOTE_WARNING, "%s", err->message);
	}
}

static struct error *list_code(struct runtime *runtime, void (*visit)(void *context, struct code *code),
			       void *context)
{
	struct handles *handles = container_of(runtime, struct handles, runtime);
	struct target *target = handles->target;
	vec_for_each(handle, &handles->awake) {
		if (!wake_client_wait(&handle->client, REPLAY_TIMEOUT_NS))
			return error_new(ERROR_SYSTEM,
					 "libjitsight in process %d does not answer; check that the process "
					 "is not stopped",
					 target->process->pid);
		TRY(check_answer(target, &handle->client));
	}
	if (!handles->awake.count)
		return NULL;

	// All the handles of a process share one dump.
	AUTO_FREE char *path = wake_client_dump_path(&handles->awake.items[0].client);
	int fd = process_open_file(target->process, path);
	if (fd < 0)
		return error_from_errno(-fd, "cannot read the jitdump %s", path);
	dump_list_code(target, fd, path, visit, context);
	return NULL;
}

static void detach(struct runtime *runtime)
{
	struct handles *handles = container_of(runtime, struct handles, runtime);
	vec_for_each(handle, &handles->awake)
		wake_client_deinit(&handle->client);
	vec_free(&handles->awake);
	free(handles);
}

const struct runtime_ops libjitsight_ops = {
	.name = "libjitsight",
	.attach = attach,
	.mapped = on_mapping,
	.poll = poll_answers,
	.list_code = list_code,
	.detach = detach,
};
