#include "print_stacks.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/intern.h"
#include "base/text.h"

static void put_source(struct buffer *out, const struct function *function, uint32_t line,
		       const struct tier *tier)
{
	buffer_printf(out, "%s%s", out->count ? ";" : "", function->name);
	if (line)
		buffer_printf(out, " @%" PRIu32, line);
	if (tier->kind != CODE_UNKNOWN && tier->kind != CODE_STUB)
		buffer_printf(out, " (%s)", tier_name(tier));
}

static void put_site(struct buffer *out, const struct code *code, uint32_t index)
{
	const struct code_site *site = &code->sites.items[index];
	if (site->caller != NO_SITE)
		put_site(out, code, site->caller);
	put_source(out, site->function, site->line, &code->tier);
}

static void put_code(struct buffer *out, const struct frame *frame)
{
	const struct code *code = frame->code;
	uint32_t site = code_site_at(code, (uint32_t)(frame->address - frame->returns - code->start));
	if (site == NO_SITE)
		put_source(out, code->function, 0, &code->tier);
	else
		put_site(out, code, site);
}

static void put_native(struct buffer *out, const struct frame *frame)
{
	struct symbol symbol;
	AUTO_FREE char *name = image_symbol_at(frame->image, frame->address - frame->returns, &symbol)
				       ? symbol_display_name(symbol.name)
				       : xasprintf("[%s]", path_base(image_path(frame->image)));
	buffer_printf(out, "%s%s", out->count ? ";" : "", name);
}

static void print_sample(const char *thread, const struct frame *frames, size_t count, uint64_t age_ns)
{
	AUTO_BUFFER stack = { 0 };
	for (const struct frame *frame = frames + count; frame-- > frames;) {
		if (frame->kind == FRAME_NATIVE)
			put_native(&stack, frame);
		else if (frame->kind == FRAME_SOURCE)
			put_source(&stack, frame->function, frame->line, &frame->tier);
		else if (frame->kind == FRAME_CODE)
			put_code(&stack, frame);
		else
			buffer_printf(&stack, "%s[jit]", stack.count ? ";" : "");
	}
	bool in_code = frames->kind == FRAME_CODE;
	printf("%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", thread, buffer_text(&stack),
	       in_code ? frames->address : 0, in_code ? frames->address - frames->code->start : 0,
	       age_ns / NS_PER_US);
}

void print_stacks(struct converter *converter, uint64_t now_ns)
{
	static struct intern_table names;
	static struct map name_by_thread;
	SCOPED(record_batch) records = converter_take_records(converter);
	vec_for_each(record, &records->list) {
		const struct sample_record *sample = &record->sample;
		if (record->kind == BATCH_THREAD)
			map_insert(&name_by_thread, record->task.number)->value =
				intern_string(&names, record->text);
		else if (record->kind == BATCH_SAMPLE)
			print_sample(intern_get(&names,
						(uint32_t)map_find(&name_by_thread, sample->thread)->value),
				     &records->frames.items[sample->first_frame], sample->frame_count,
				     time_before(now_ns, sample->time_ns));
		else if (record->kind == BATCH_NOTE)
			fprintf(stderr, "%s\n", record->text);
	}
}
