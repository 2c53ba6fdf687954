/* Which code a frame in generated code is in, as far as can be told while it is being unwound. */
#include "unwind/unwinder_private.h"

static bool is_sampled_pc(const struct walk *walk)
{
	const struct regs *first = &walk->event->sample.regs;
	return walk->interrupted && walk_pc(walk) == first->value[REG_PC] &&
	       walk_sp(walk) == first->value[REG_SP];
}

bool sighting_add_witness(struct sighting *sighting, const struct sample_event *sample, struct memory *memory,
			  uint8_t *room)
{
	bool at_pc = sample->witness &&
		     witness_start(sighting->remote_addr) == witness_start(sample->regs.value[REG_PC]);
	if (at_pc)
		memcpy(room, sample->witness, WITNESS_SIZE);
	else if (!memory_read(memory, witness_start(sighting->remote_addr), room, WITNESS_SIZE))
		return false;
	sighting->witness = room;
	sighting->witness_is_later = !at_pc;
	return true;
}

static void add_suspects(struct suspects *suspects, const struct verdict *verdict)
{
	for (unsigned i = 0; i < verdict->count && suspects->count < ARRAY_SIZE(suspects->list); i++)
		suspects->list[suspects->count++] =
			(struct suspect){ verdict->claims[i]->code, verdict->claims[i]->start };
}

const struct suspects *generated_suspects(struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	struct suspects *suspects = &unwinder->suspects;
	struct sighting sighting = { HOST_MACHINE, walk_lookup_pc(walk), walk->event->time_ns };
	if (suspects->remote_addr == sighting.remote_addr)
		return suspects;
	suspects->remote_addr = sighting.remote_addr;
	suspects->count = 0;
	suspects->discovered = NULL;

	uint8_t witness[WITNESS_SIZE];
	if (is_sampled_pc(walk))
		sighting_add_witness(&sighting, &walk->event->sample, walk->process->memory, witness);
	struct candidates found = code_map_find(unwinder->code_map, sighting.remote_addr, sighting.time_ns);
	struct verdict verdict =
		unwinder->ignores_claims ? (struct verdict){ 0 } : verdict_of(&found, &sighting);
	add_suspects(suspects, &verdict);
	if (!verdict.count || verdict.overwritten) {
		verdict = discovery_find(unwinder->discovery, &sighting, !walk->interrupted);
		add_suspects(suspects, &verdict);
		suspects->discovered = discovery_name(unwinder->discovery, &verdict);
	}
	return suspects;
}
