#include "runtime/vm/hotspot/lookahead.h"

#include "runtime/vm/hotspot/cpu.h"

enum { STEADY_AFTER = 12, MAX_FRAME_REACH = 1 << 16 };

uint64_t hotspot_lookahead_load(const struct hotspot_lookahead *ahead, uint64_t remote_addr)
{
	const struct path *path = &ahead->path;
	for (unsigned age = 1; age <= MIN(path->store_count, LOOKAHEAD_STORES); age++) {
		const struct store *stored = &path->stores[(path->store_count - age) % LOOKAHEAD_STORES];
		if (stored->address == remote_addr)
			return remote_addr ? stored->value : 0;
	}
	uint64_t value;
	bool in_reach = remote_addr - walk_sp(ahead->walk) < MAX_FRAME_REACH;
	return in_reach && walk_read(ahead->walk, remote_addr, &value) ? value : 0;
}

static bool is_inside(const struct hotspot_lookahead *ahead, uint64_t remote_addr)
{
	return remote_addr >= ahead->start && remote_addr < ahead->end;
}

static bool is_first_visit(struct hotspot_lookahead *ahead, uint64_t jump)
{
	for (unsigned i = 0; i < ahead->jump_count; i++) {
		if (ahead->jumps[i] == jump)
			return false;
	}
	if (ahead->jump_count < LOOKAHEAD_JUMPS)
		ahead->jumps[ahead->jump_count++] = jump;
	return true;
}

static enum landmark end_path(struct hotspot_lookahead *ahead, enum landmark landmark)
{
	ahead->path_ended = true;
	return landmark;
}

static enum landmark jump(struct hotspot_lookahead *ahead, const struct effect *effect)
{
	struct path *path = &ahead->path;
	if (!is_first_visit(ahead, path->regs.value[REG_PC]))
		return end_path(ahead, LANDMARK_STEADY);
	if (effect->flow == FLOW_BRANCH) {
		if (is_inside(ahead, effect->target) && ahead->fork_count < LOOKAHEAD_FORKS) {
			ahead->forks[ahead->fork_count] = *path;
			ahead->forks[ahead->fork_count++].regs.value[REG_PC] = effect->target;
		}
		return LANDMARK_NONE;
	}
	ahead->target = effect->target;
	if (!effect->target_is_fixed)
		return end_path(ahead, LANDMARK_JUMP_INDIRECT);
	if (!is_inside(ahead, effect->target))
		return end_path(ahead, LANDMARK_JUMP_OUT);
	path->regs.value[REG_PC] = effect->target;
	return LANDMARK_NONE;
}

static enum landmark run_one(struct hotspot_lookahead *ahead)
{
	uint64_t pc = ahead->path.regs.value[REG_PC];
	uint8_t bytes[INSN_MAX_SIZE];
	size_t size = MIN(sizeof(bytes), ahead->end - pc);
	if (!is_inside(ahead, pc) || !hotspot_blob_bytes(ahead->vm, ahead->blob, pc, bytes, size))
		return end_path(ahead, LANDMARK_NONE);

	struct effect effect = hotspot_cpu_run(ahead, bytes, size);
	switch (effect.flow) {
	case FLOW_NEXT:
		if (effect.landmark != LANDMARK_NONE)
			return effect.landmark;
		return ++ahead->path.steady_for == STEADY_AFTER ? LANDMARK_STEADY : LANDMARK_NONE;
	case FLOW_NOP:
		return LANDMARK_NONE;
	case FLOW_CALL:
		return LANDMARK_CALL;
	case FLOW_JUMP:
	case FLOW_BRANCH:
		return jump(ahead, &effect);
	case FLOW_RETURN:
		return end_path(ahead, LANDMARK_RETURN);
	default:
		return end_path(ahead, LANDMARK_NONE);
	}
}

void hotspot_lookahead_begin(struct hotspot_lookahead *ahead, const struct hotspot_vm *vm, struct walk *walk,
			     const struct hotspot_blob *blob, unsigned budget)
{
	// The arrays are large and this is done for most samples, so they are not cleared.
	ahead->vm = vm;
	ahead->walk = walk;
	ahead->blob = blob;
	ahead->start = blob->start;
	ahead->end = blob->end;
	ahead->budget = budget;
	ahead->path = (struct path){ .regs = walk->regs };
	ahead->path_ended = false;
	ahead->fork_count = ahead->jump_count = 0;
}

enum landmark hotspot_lookahead_next(struct hotspot_lookahead *ahead)
{
	while (ahead->budget && (!ahead->path_ended || ahead->fork_count)) {
		if (ahead->path_ended)
			ahead->path = ahead->forks[--ahead->fork_count];
		ahead->path_ended = false;
		ahead->budget--;
		enum landmark landmark = run_one(ahead);
		if (landmark != LANDMARK_NONE)
			return landmark;
	}
	return LANDMARK_NONE;
}
