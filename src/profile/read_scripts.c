#include "profile/read_scripts.h"

#include "base/text.h"
#include "recording/positions.h"

static void add_note(void *context, const struct script *script, bool is_warning, const char *text)
{
	// Where no map was found now, the recorder's own note says more.
	struct recording *recording = context;
	vec_for_each(note, &recording->notes) {
		if (note->script == script && !is_warning)
			return;
	}
	AUTO_FREE char *printable = text_printable(text);
	vec_push(&recording->notes, (struct stored_remark){ is_warning ? NOTE_WARNING : NOTE_INFO,
							    intern_copy(&recording->texts, printable) });
}

static void add_line(void *context, const char *file, uint32_t line, const char *text)
{
	struct recording *recording = context;
	vec_push(&recording->source_lines, (struct stored_line){ intern_copy(&recording->texts, file), line,
								 intern_copy(&recording->texts, text) });
}

/* Claims point to the code, so it stays where it is. */
static void map_code(struct recording *recording, struct stored_code *stored, struct source_mapper *mapper)
{
	struct code *code = stored->code;
	positions_unpack(recording, stored);
	SCOPED(code) mapped = source_mapper_code(mapper, code);
	if (!mapped) {
		if (stored->is_packed)
			positions_pack(recording, stored);
		return;
	}
	stored->is_packed = false;
	struct code old = *code;
	code->function = mapped->function;
	code->sites = mapped->sites;
	code->spans = mapped->spans;
	mapped->function = old.function;
	mapped->sites = old.sites;
	mapped->spans = old.spans;
}

static void map_frame(struct recording *recording, struct stored_frame *frame, struct source_mapper *mapper)
{
	struct function *function = recording->functions.items[frame->subject];
	if (!function)
		return;
	struct source_position mapped = source_mapper_position(
		mapper, (struct source_position){ function, (uint32_t)frame->position, frame->column });
	if (mapped.function == function)
		return;
	frame->subject = (uint32_t)recording->functions.count;
	frame->position = mapped.line;
	vec_push(&recording->functions, function_hold(mapped.function));
}

static void drop_answered_notes(struct recording *recording, struct source_mapper *mapper)
{
	size_t kept = 0;
	vec_for_each(note, &recording->notes) {
		if (!note->script || !source_mapper_has_map(mapper, note->script))
			recording->notes.items[kept++] = *note;
	}
	recording->notes.count = kept;
}

static void apply(struct recording *recording, struct source_mapper *mapper)
{
	source_mapper_begin(mapper, (struct mapper_listener){ add_note, add_line, recording });
	drop_answered_notes(recording, mapper);
	vec_for_each(stored, &recording->codes) {
		if (stored->code)
			map_code(recording, stored, mapper);
	}
	AUTO_PACKED unmapped = recording->frames;
	recording->frames = (struct packed_table){ 0 };
	for (uint32_t i = 0; i < unmapped.count; i++) {
		struct stored_frame frame = stored_frame_at(&unmapped, i);
		if (frame.kind == STORED_SOURCE)
			map_frame(recording, &frame, mapper);
		stored_frames_push(&recording->frames, &frame);
	}
}

void recording_map_scripts(struct recording *recording, struct source_mapper *mapper)
{
	if (mapper)
		apply(recording, mapper);
	vec_for_each(stored, &recording->codes) {
		if (!stored->code || !code_has_columns(stored->code))
			continue;
		vec_for_each(site, &stored->code->sites)
			site->column = 0;
		code_merge_sites(stored->code);
	}
}
