#include "runtime/vm/python/lasting_codes.h"

#include "source/bpf/known_codes.h"

#define LASTING_NS (500 * NS_PER_MS)
#define IDLE_NS (60 * NS_PER_S)
#define SWEEP_INTERVAL_NS (10 * NS_PER_S)

/* A program that compiles the same few texts in turn can show one of them several times by chance. */
enum { NEEDED_SAMPLES = 4, NEEDED_SAMPLES_AFTER_REUSE = 32, MAX_CODES = 1 << 16 };

struct lasting_code {
	uint64_t stamp;
	uint64_t since_ns, used_ns; // The first and the last sample that had it.
	uint64_t samples, checked_epoch;
	bool is_reused; // Other code has had its address, which is not trusted again.

	// Of the last frame. Most are of callers, which stand still.
	struct function *function;
	int64_t position;
	uint32_t line;
};

static void withdraw(struct python_lasting_codes *lasting, uint64_t remote_addr)
{
	if (lasting->plans->known_codes)
		known_codes_remove(lasting->plans->known_codes, remote_addr ^ lasting->salt);
}

static void mark_reused(struct python_lasting_codes *lasting, struct lasting_code *code, uint64_t remote_addr)
{
	code->is_reused = lasting->reuse_seen = true;
	withdraw(lasting, remote_addr);
}

static bool move_to(struct python_lasting_codes *lasting, const struct python_vm *vm,
		    struct lasting_code *code, const struct python_frame *frame)
{
	if (code->function && code->position == frame->position)
		return true;
	const struct python_code *read = python_code_find(&lasting->codes, vm, frame, code->stamp);
	if (!read)
		return false;
	code->function = code->function ?: function_hold(read->function);
	code->position = frame->position;
	code->line = python_code_line(read, vm, frame->position);
	return true;
}

static bool has_lasted(const struct python_lasting_codes *lasting, const struct lasting_code *code)
{
	return !code->is_reused && code->used_ns >= code->since_ns + LASTING_NS &&
	       code->samples >= (lasting->reuse_seen ? NEEDED_SAMPLES_AFTER_REUSE : NEEDED_SAMPLES);
}

void python_lasting_codes_note(struct python_lasting_codes *lasting, const struct python_vm *vm,
			       const struct python_frame *frame, uint64_t time_ns)
{
	struct lasting_code *code = map_get(&lasting->by_address, frame->code);
	if (!code) {
		if (lasting->by_address.count < MAX_CODES)
			map_insert(&lasting->by_address, frame->code)->pointer = xmemdup(
				&(struct lasting_code){ frame->stamp, time_ns, time_ns, 1 }, sizeof(*code));
		return;
	}
	code->samples += time_ns != code->used_ns;
	code->used_ns = time_ns;
	if (code->stamp != frame->stamp)
		mark_reused(lasting, code, frame->code);
	else if (has_lasted(lasting, code) && move_to(lasting, vm, code, frame))
		known_codes_add(lasting->plans->known_codes, frame->code ^ lasting->salt);
}

/* Code that has gone and left nothing in its place, as at the process's end, is given the benefit of the
 * doubt. */
static bool was_in_place(struct python_lasting_codes *lasting, const struct python_vm *vm,
			 struct lasting_code *code, const struct python_frame *frame)
{
	if (code->is_reused || code->checked_epoch == memory_epoch(vm->memory))
		return !code->is_reused;
	code->checked_epoch = memory_epoch(vm->memory);
	uint64_t stamp = python_code_stamp(&lasting->codes, vm, frame);
	if (stamp == code->stamp)
		return true;
	withdraw(lasting, frame->code);
	if (stamp || lasting->reuse_seen)
		mark_reused(lasting, code, frame->code);
	return !code->is_reused;
}

bool python_lasting_codes_name(struct python_lasting_codes *lasting, const struct python_vm *vm,
			       struct python_frame *frame, uint64_t time_ns)
{
	struct lasting_code *code = map_get(&lasting->by_address, frame->code);
	if (code && was_in_place(lasting, vm, code, frame) && move_to(lasting, vm, code, frame)) {
		code->used_ns = time_ns;
		frame->function = code->function;
		frame->line = code->line;
	}
	return code;
}

/* A key is withdrawn a sweep before its entry goes, since samples with it may be on their way. */
static void sweep(struct python_lasting_codes *lasting, uint64_t now_ns)
{
	struct map kept = { 0 };
	map_for_each(entry, &lasting->by_address) {
		struct lasting_code *code = entry->pointer;
		if (code->used_ns + IDLE_NS < now_ns)
			withdraw(lasting, map_key(entry));
		if (code->used_ns + IDLE_NS >= lasting->swept_ns) {
			map_insert(&kept, map_key(entry))->pointer = code;
			continue;
		}
		function_drop(code->function);
		free(code);
	}
	map_deinit(&lasting->by_address);
	lasting->by_address = kept;
	lasting->swept_ns = now_ns;
}

void python_lasting_codes_expire(struct python_lasting_codes *lasting, uint64_t now_ns)
{
	python_codes_expire(&lasting->codes, now_ns);
	if (now_ns >= lasting->swept_ns + SWEEP_INTERVAL_NS)
		sweep(lasting, now_ns);
}

void python_lasting_codes_deinit(struct python_lasting_codes *lasting)
{
	lasting->swept_ns = UINT64_MAX;
	sweep(lasting, UINT64_MAX);
	python_codes_deinit(&lasting->codes);
}
