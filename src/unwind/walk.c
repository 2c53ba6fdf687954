/* What a stepper can do with a walk. */
#include <inttypes.h>

#include "arch/insn.h"
#include "base/hash.h"
#include "base/text.h"
#include "unwind/unwinder_private.h"

/* Further beyond the copy than any stack reaches, an address is garbage and not a sign of a deep stack. */
enum { MAX_STACK_SIZE = 64 << 20, MAX_CALL_SIZE = 8 };

bool walk_read(struct walk *walk, uint64_t remote_addr, uint64_t *value_out)
{
	const struct sample_event *sample = &walk->event->sample;
	if (sample_read_stack(sample, remote_addr, value_out))
		return true;
	walk->missed_addr = remote_addr;
	walk->ran_out |= sample->stack_cut && remote_addr - sample->regs.value[REG_SP] < MAX_STACK_SIZE;
	return false;
}

enum step_result walk_return_to(struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp)
{
	if (sp < walk_sp(walk))
		return STEP_BROKEN;
	walk->regs.known = 0;
	regs_set(&walk->regs, REG_PC, regs_code_address(pc));
	regs_set(&walk->regs, REG_SP, sp);
	regs_set(&walk->regs, REG_FP, fp);
	walk->interrupted = false;
	walk->sp_is_low = !FRAME_RECORD_ENDS_FRAME;
	return STEP_CALLER;
}

enum step_result walk_return_by_fp(struct walk *walk)
{
	uint64_t fp = walk_fp(walk), caller_fp, pc;
	if (!regs_has(&walk->regs, REG_FP) || fp < walk_sp(walk) || fp % sizeof(fp) ||
	    !walk_read(walk, fp, &caller_fp) || !walk_read(walk, fp + sizeof(fp), &pc) || !pc)
		return STEP_BROKEN;
	return walk_return_to(walk, pc, fp + 2 * sizeof(fp), caller_fp);
}

size_t walk_read_code(struct walk *walk, uint64_t remote_addr, uint8_t *bytes, size_t size)
{
	const struct mapping *mapping = process_mapping_at(walk->process, remote_addr);
	if (!mapping)
		return 0;
	size_t in_mapping = MIN(size, mapping->end - remote_addr);
	if (mapping->image && image_read(mapping->image, remote_addr - mapping->bias, bytes, in_mapping))
		return in_mapping;

	// An instruction may run on into the next mapping, which a change of protection split off.
	if (memory_read(walk->process->memory, remote_addr, bytes, size))
		return size;
	return memory_read(walk->process->memory, remote_addr, bytes, in_mapping) ? in_mapping : 0;
}

/* Memory may have been reused since the sample, so the code that was there then counts too. */
static bool followed_call(struct walk *walk, const struct code_map *code_map, uint64_t remote_addr)
{
	const struct claim *claim = code_map_find(code_map, remote_addr - 1, walk->event->time_ns).before;
	return claim && claim->code && claim->code->bytes &&
	       remote_addr - claim->start <= claim->code->size &&
	       insn_ends_with_call(claim->code->bytes, remote_addr - claim->start);
}

/* Code that cannot be read gets the benefit of the doubt. */
static bool follows_call(struct walk *walk, const struct mapping *mapping, uint64_t remote_addr)
{
	uint8_t before[MAX_CALL_SIZE];
	size_t size = sizeof(before);
	if (!process_mapping_at(walk->process, remote_addr - size))
		size = remote_addr - mapping->start;
	return walk_read_code(walk, remote_addr - size, before, size) != size ||
	       insn_ends_with_call(before, size);
}

bool walk_is_signal_return(struct walk *walk, uint64_t remote_addr)
{
	uint8_t bytes[INSN_MAX_SIZE];
	return insn_is_signal_return(bytes, walk_read_code(walk, remote_addr, bytes, sizeof(bytes)));
}

bool walk_is_return_address(struct walk *walk, uint64_t signed_address)
{
	uint64_t remote_addr = regs_code_address(signed_address);
	const struct mapping *mapping = process_mapping_at(walk->process, remote_addr - 1);
	if (!mapping)
		return false;
	if (!mapping->image)
		return followed_call(walk, walk->unwinder->code_map, remote_addr) ||
		       followed_call(walk, discovery_versions(walk->unwinder->discovery), remote_addr) ||
		       follows_call(walk, mapping, remote_addr);

	uint64_t place[] = { image_serial(mapping->image), remote_addr - mapping->bias };
	struct map_entry *known =
		cache_insert(&walk->unwinder->follows_call, hash_bytes(place, sizeof(place), 0));
	if (!known->value)
		known->value = 1 + (follows_call(walk, mapping, remote_addr) ||
				    walk_is_signal_return(walk, remote_addr));
	return known->value - 1;
}

static void push(struct walk *walk, struct frame frame)
{
	frame_hold(&frame);
	vec_push(walk->frames, frame);
}

void walk_push_code_at(struct walk *walk, struct code *code, uint64_t remote_addr, bool returns)
{
	push(walk, (struct frame){ FRAME_CODE, returns, .address = remote_addr, .code = code });
}

void walk_push_code(struct walk *walk, struct code *code)
{
	walk_push_code_at(walk, code, walk_pc(walk), !walk->interrupted);
}

void walk_push_source(struct walk *walk, struct function *function, uint32_t line, struct tier tier)
{
	push(walk, (struct frame){ FRAME_SOURCE, .line = line, .function = function, .tier = tier });
}

void walk_push_mark(struct walk *walk, enum walk_mark mark)
{
	static const struct {
		const char *name;
		struct tier tier;
	} marks[MARK_COUNT] = {
		[MARK_UNKNOWN] = { "[unknown]", { CODE_UNKNOWN } },
		[MARK_TRUNCATED] = { "[truncated]", { CODE_UNKNOWN } },
		[MARK_BROKEN] = { "[broken]", { CODE_UNKNOWN } },
		[MARK_PARTIAL] = { "[partial]", { CODE_UNKNOWN } },
		[MARK_INTERPRETED] = { "[interpreted]", { CODE_INTERPRETED } },
		[MARK_UNNAMED] = { "[unnamed]", { CODE_UNNAMED } },
	};

	struct function **function = &walk->unwinder->marks[mark];
	if (!*function)
		*function = function_create(marks[mark].name, NULL, 0, NULL);
	walk_push_source(walk, *function, 0, marks[mark].tier);
}

void walk_add_label(struct walk *walk, struct label label)
{
	labels_add_copy(&walk->unwinder->labels, label);
}

void walk_set_virtual_thread(struct walk *walk, const struct virtual_thread *thread)
{
	virtual_thread_assign(&walk->unwinder->virtual_thread, thread);
}

void walk_add_held_lock(struct walk *walk, const struct virtual_thread *thread, uint64_t remote_addr)
{
	map_insert(&walk->unwinder->unmounted.holders, remote_addr)->value = thread->id;
}

void walk_end_unmounted(struct walk *walk, const struct virtual_thread *thread, double stands_for,
			bool waiting, struct lock_wait *lock)
{
	if (walk->frames->count - walk->first_frame >= WALK_MAX_FRAMES)
		walk_push_mark(walk, MARK_TRUNCATED);
	vec_push(&walk->unwinder->unmounted,
		 (struct unmounted_sample){ { thread->id, xstrdup(thread->name) },
					    walk->first_frame,
					    walk->frames->count - walk->first_frame,
					    stands_for,
					    waiting,
					    *lock });
	*lock = (struct lock_wait){ 0 };
	walk->first_frame = walk->frames->count;
}

static void push_lost_file(struct walk *walk)
{
	const struct mapping *mapping = walk->mapping;
	AUTO_FREE char *name = xasprintf("[%s+0x%" PRIx64 "]", path_base(mapping->path),
					 walk_pc(walk) - mapping->start + mapping->file_offset);
	SCOPED(function) function = function_create(name, NULL, 0, mapping->path);
	walk_push_source(walk, function, 0, (struct tier){ CODE_NATIVE });
}

/* A reader would give a FRAME_GENERATED the name of whatever was last announced there. */
static void push_discovered(struct walk *walk)
{
	struct code *code = generated_suspects(walk)->discovered;
	if (code && code->size)
		walk_push_code(walk, code);
	else
		walk_push_mark(walk, MARK_UNNAMED);
}

void walk_push_pc(struct walk *walk)
{
	const struct mapping *mapping = walk->mapping;
	bool returns = !walk->interrupted;

	if (!mapping)
		walk_push_mark(walk, MARK_UNKNOWN);
	else if (mapping->kind == MAPPING_IMAGE)
		push(walk, (struct frame){ FRAME_NATIVE, returns, .address = walk_pc(walk) - mapping->bias,
					   .image = mapping->image });
	else if (mapping->kind == MAPPING_LOST_FILE)
		push_lost_file(walk);
	else if (walk->unwinder->ignores_claims)
		push_discovered(walk);
	else
		push(walk, (struct frame){ FRAME_GENERATED, returns, .address = walk_pc(walk),
					   .code = generated_suspects(walk)->discovered });
	vec_last(walk->frames)->remote_addr = mapping ? walk_pc(walk) : 0;
}
