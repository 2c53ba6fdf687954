#include "source/perf/decode.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "base/macros.h"

/* The fields that sample_id_all puts at the end of every record but a sample. */
#define TRAILER_FIELDS \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

static struct cursor body_of(const struct perf_event_header *record)
{
	return cursor_over(record + 1, MAX(record->size, sizeof(*record)) - sizeof(*record));
}

static uint64_t field(struct cursor *c, uint64_t fields, uint64_t which)
{
	return fields & which ? cursor_u64(c) : 0;
}

static void skip_words(struct cursor *c, uint64_t count, uint64_t words_each)
{
	cursor_bytes(c, MIN(count, UINT32_MAX) * words_each * sizeof(uint64_t));
}

static void read_thread(struct cursor *c, struct event *event)
{
	event->pid = (pid_t)cursor_u32(c);
	event->tid = (pid_t)cursor_u32(c);
}

/* Takes the trailer off the end of @p body. */
static void read_trailer(const struct perf_event_attr *attr, struct cursor *body, struct event *event,
			 struct perf_origin *origin)
{
	uint64_t fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
	size_t size = (size_t)__builtin_popcountll(fields) * sizeof(uint64_t);
	struct cursor c = *body;
	*body = cursor_split(&c, c.left - size);

	if (fields & PERF_SAMPLE_TID)
		read_thread(&c, event);
	origin->tid = event->tid;
	event->time_ns = field(&c, fields, PERF_SAMPLE_TIME);
	origin->id = field(&c, fields, PERF_SAMPLE_ID);
	field(&c, fields, PERF_SAMPLE_STREAM_ID);
	origin->cpu = (uint32_t)field(&c, fields, PERF_SAMPLE_CPU);
	origin->id = field(&c, fields, PERF_SAMPLE_IDENTIFIER) ?: origin->id;
}

static void skip_counter_values(struct cursor *c, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(c) : 1;
	field(c, format, PERF_FORMAT_TOTAL_TIME_ENABLED);
	field(c, format, PERF_FORMAT_TOTAL_TIME_RUNNING);
	skip_words(c, count, 1 + (uint64_t)__builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST)));
}

static void read_chains(struct cursor *c, struct sample_event *sample, struct perf_origin *origin)
{
	uint64_t count = cursor_u64(c);
	const uint64_t *chain = (const uint64_t *)c->next;
	skip_words(c, count, 1);
	if (c->overrun)
		return;

	size_t at = 0;
	if (count && chain[0] == PERF_CONTEXT_KERNEL) {
		sample->kernel_chain = &chain[++at];
		while (at < count && chain[at] < PERF_CONTEXT_MAX)
			at++;
		sample->kernel_depth = at - 1;
	}
	// The user's part comes last. Without frame pointers it holds garbage, which can look like a marker.
	if (at < count && chain[at] == PERF_CONTEXT_USER) {
		sample->user_chain = &chain[at + 1];
		sample->user_depth = count - at - 1;
	} else if (at + 1 < count && chain[at] == CONTEXT_USER_DEFERRED) {
		origin->cookie = chain[at + 1];
	}
}

static void read_user_regs(struct cursor *c, uint64_t mask, struct regs *regs)
{
	uint64_t abi = cursor_u64(c);
	for (; abi != PERF_SAMPLE_REGS_ABI_NONE && mask; mask &= mask - 1) {
		uint64_t value = cursor_u64(c);
		int reg = regs_from_perf_number((unsigned)__builtin_ctzll(mask));
		// Of a 32-bit program only the pc is of use: its frames follow other rules.
		if (reg >= 0 && (abi == PERF_SAMPLE_REGS_ABI_64 || reg == REG_PC))
			regs_set(regs, (unsigned)reg, value);
	}
}

static void read_user_stack(struct cursor *c, struct sample_event *sample)
{
	uint64_t room = cursor_u64(c);
	if (!room)
		return;
	const uint8_t *bytes = cursor_bytes(c, room);
	uint64_t copied = cursor_u64(c);
	sample->stack = (struct stack_segment){ sample->regs.value[REG_SP], bytes, MIN(copied, room) };
	sample->stack_cut = copied >= room;
}

static bool decode_sample(const struct perf_event_attr *attr, const struct perf_event_header *record,
			  struct event *event, struct perf_origin *origin)
{
	struct cursor c = body_of(record);
	struct sample_event *sample = &event->sample;
	uint64_t fields = attr->sample_type;

	origin->id = field(&c, fields, PERF_SAMPLE_IDENTIFIER);
	const uint64_t *ip = fields & PERF_SAMPLE_IP ? (const uint64_t *)cursor_bytes(&c, sizeof(*ip)) : NULL;
	if (fields & PERF_SAMPLE_TID)
		read_thread(&c, event);
	origin->tid = event->tid;
	event->time_ns = field(&c, fields, PERF_SAMPLE_TIME);
	field(&c, fields, PERF_SAMPLE_ADDR);
	origin->id = field(&c, fields, PERF_SAMPLE_ID) ?: origin->id;
	field(&c, fields, PERF_SAMPLE_STREAM_ID);
	origin->cpu = (uint32_t)field(&c, fields, PERF_SAMPLE_CPU);
	sample->weight = field(&c, fields, PERF_SAMPLE_PERIOD) ?: attr->freq ? 1 : attr->sample_period;
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK && !attr->freq)
		sample->weight = MAX(sample->weight, PERF_MIN_CLOCK_PERIOD_NS);
	if (fields & PERF_SAMPLE_READ)
		skip_counter_values(&c, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		origin->chain = (const uint64_t *)c.next;
		read_chains(&c, sample, origin);
	}
	if (fields & PERF_SAMPLE_RAW)
		origin->raw = cursor_split(&c, cursor_u32(&c));
	if (fields & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = cursor_u64(&c);
		field(&c, attr->branch_sample_type, PERF_SAMPLE_BRANCH_HW_INDEX);
		skip_words(&c, count, 3);
	}
	if (fields & PERF_SAMPLE_REGS_USER)
		read_user_regs(&c, attr->sample_regs_user, &sample->regs);
	if (fields & PERF_SAMPLE_STACK_USER)
		read_user_stack(&c, sample);

	// Without a call chain, the sampled address is a chain of one.
	bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	if (ip && in_kernel && !sample->kernel_depth) {
		sample->kernel_chain = ip;
		sample->kernel_depth = 1;
	} else if (ip && !in_kernel && !sample->user_depth) {
		sample->user_chain = ip;
		sample->user_depth = 1;
	}
	return !c.overrun;
}

static bool decode_mmap(const struct perf_event_header *record, struct cursor *c, struct event *event)
{
	struct mmap_event *mmap = &event->mmap;
	bool executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);

	read_thread(c, event);
	mmap->start = cursor_u64(c);
	mmap->size = cursor_u64(c);
	mmap->file_offset = cursor_u64(c);
	if (record->type == PERF_RECORD_MMAP2) {
		struct cursor identity = cursor_split(c, 24);
		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
			uint8_t size = (uint8_t)cursor_u32(&identity);
			const uint8_t *id = cursor_bytes(&identity, MMAP_BUILD_ID_SIZE);
			mmap->build_id_size = id ? MIN(size, MMAP_BUILD_ID_SIZE) : 0;
			if (id)
				memcpy(mmap->build_id, id, MMAP_BUILD_ID_SIZE);
		} else {
			uint32_t major = cursor_u32(&identity), minor = cursor_u32(&identity);
			mmap->device = makedev(major, minor);
			mmap->inode = cursor_u64(&identity);
			mmap->generation = cursor_u64(&identity);
		}
		executable = cursor_u32(c) & PROT_EXEC;
		cursor_u32(c); // Flags.
	}
	mmap->path = cursor_string(c);
	return executable && (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

static bool decode_change(const struct perf_event_header *record, struct cursor *c, struct event *event)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		event->kind = EVENT_MMAP;
		return decode_mmap(record, c, event);
	case PERF_RECORD_COMM:
		event->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
		read_thread(c, event);
		event->name = cursor_string(c);
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->kind = record->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
		event->pid = (pid_t)cursor_u32(c);
		event->parent.pid = (pid_t)cursor_u32(c);
		event->tid = (pid_t)cursor_u32(c);
		event->parent.tid = (pid_t)cursor_u32(c);
		return true;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		event->kind = EVENT_LOST_SAMPLES;
		skip_words(c, record->type == PERF_RECORD_LOST, 1); // The event's id.
		event->lost = cursor_u64(c);
		return true;
	case PERF_RECORD_THROTTLE:
		event->kind = EVENT_THROTTLED;
		return true;
	default:
		return false;
	}
}

bool perf_decode(const struct perf_event_attr *attr, const struct perf_event_header *record,
		 struct event *event_out, struct perf_origin *origin_out)
{
	*event_out = (struct event){ .kind = EVENT_SAMPLE, .sample = { 0 } };
	*origin_out = (struct perf_origin){ 0 };
	if (record->type == PERF_RECORD_SAMPLE)
		return decode_sample(attr, record, event_out, origin_out);

	struct cursor body = body_of(record);
	read_trailer(attr, &body, event_out, origin_out);
	return decode_change(record, &body, event_out) && !body.overrun;
}

struct perf_event_attr perf_compact_attr(const struct perf_event_attr *samples)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type =
			(samples->sample_type & ~(uint64_t)(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_PERIOD)) |
			PERF_SAMPLE_RAW,
		.read_format = samples->read_format,
		.exclude_callchain_kernel = samples->exclude_callchain_kernel,
		.exclude_callchain_user = samples->exclude_callchain_user,
		.sample_id_all = samples->sample_id_all,
		.use_clockid = samples->use_clockid,
		.sample_regs_user = samples->sample_regs_user,
		.clockid = samples->clockid,
	};
}

bool perf_decode_compact(const struct perf_event_attr *samples, const struct perf_event_header *record,
			 struct event *event_out, struct perf_origin *origin_out)
{
	struct perf_event_attr attr = perf_compact_attr(samples);
	if (!perf_decode(&attr, record, event_out, origin_out))
		return false;
	struct cursor raw = origin_out->raw;
	struct sample_event *sample = &event_out->sample;
	sample->is_compact = true;
	uint64_t period = cursor_u64(&raw);
	sample->weight = samples->freq ? period : samples->sample_period;
	uint32_t stack_size = cursor_u32(&raw);
	sample->block_count = cursor_u16(&raw);
	bool has_witness = cursor_u16(&raw);
	const uint8_t *witness = cursor_bytes(&raw, WITNESS_SIZE);
	sample->witness = has_witness ? witness : NULL;
	sample->stack = (struct stack_segment){ sample->regs.value[REG_SP], cursor_bytes(&raw, stack_size),
						stack_size };
	const void *blocks = cursor_bytes(&raw, sample->block_count * sizeof(*sample->blocks));
	sample->blocks = sample->block_count ? blocks : NULL;
	return !raw.overrun;
}

bool perf_decode_deferred_chain(const struct perf_event_attr *attr, const struct perf_event_header *record,
				struct deferred_chain *chain_out)
{
	if (record->type != RECORD_CALLCHAIN_DEFERRED)
		return false;
	struct cursor body = body_of(record);
	struct event trailer = { 0 };
	read_trailer(attr, &body, &trailer, &(struct perf_origin){ 0 });
	uint64_t cookie = cursor_u64(&body), depth = cursor_u64(&body);
	*chain_out = (struct deferred_chain){ trailer.tid, cookie, (const uint64_t *)body.next, depth };
	skip_words(&body, depth, 1);
	return !body.overrun;
}

bool perf_decode_switch(const struct perf_event_attr *attr, const struct perf_event_header *record,
			struct perf_switch *switch_out)
{
	if (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE)
		return false;
	struct cursor body = body_of(record);
	struct event trailer = { 0 };
	struct perf_origin origin = { 0 };
	read_trailer(attr, &body, &trailer, &origin);
	*switch_out = (struct perf_switch){ trailer.tid,
					    trailer.time_ns,
					    record->misc & PERF_RECORD_MISC_SWITCH_OUT,
					    record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
					    trailer.pid,
					    origin.id };
	return true;
}

uint64_t perf_record_time(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
	struct cursor body = body_of(record);
	if (record->type == PERF_RECORD_SAMPLE) {
		uint64_t before =
			attr->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
		skip_words(&body, (uint64_t)__builtin_popcountll(before), 1);
		return field(&body, attr->sample_type, PERF_SAMPLE_TIME);
	}
	struct event event = { 0 };
	read_trailer(attr, &body, &event, &(struct perf_origin){ 0 });
	return event.time_ns;
}
