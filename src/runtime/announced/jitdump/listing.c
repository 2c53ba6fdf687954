#include "runtime/announced/jitdump/listing.h"

#include "runtime/announced/jitdump/dump.h"

/* Stands in for the real target, and keeps the claims to itself. */
struct claim_collector {
	struct target target;
	struct target *real;
	struct code_map *code_map;
};

static void on_claim(struct target *target, const struct claim *claim)
{
	code_map_add(container_of(target, struct claim_collector, target)->code_map, claim);
}

static void on_note(struct target *target, enum note_level level, const char *text)
{
	target_note(container_of(target, struct claim_collector, target)->real, level, "%s", text);
}

static void on_count(UNUSED struct target *target, UNUSED const char *counter, UNUSED uint64_t amount)
{
}

void dump_list_code(struct target *target, int fd, const char *path,
		    void (*visit)(void *context, struct code *code), void *context)
{
	static const struct target_ops ops = { on_claim, on_note, .count = on_count };
	SCOPED(code_map) code_map = code_map_create();
	struct claim_collector listing = { { target->process, target->options, code_map, &ops },
					   target,
					   code_map };
	struct dump *dump = dump_open(&listing.target, fd, path);
	if (!dump)
		return;
	dump_read(dump, true);
	dump_destroy(dump);
	if (listing.target.needs_room)
		target_note(target, NOTE_WARNING,
			    "%s is too large to be read whole; check it with `jitsight inspect`", path);

	for (size_t i = 0; i < code_map_claim_count(code_map); i++) {
		const struct claim *claim = code_map_claim(code_map, i);
		if (claim->code && code_map_find(code_map, claim->start, UINT64_MAX).before == claim)
			visit(context, claim->code);
	}
}
