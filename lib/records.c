#include "records.h"

#include <string.h>

#include "base/macros.h"
#include "format/jitdump.h"
#include "format/jitdump_extension.h"

/* Room that only STOP records may use, so that a full file can still say that it is full. */
enum { SPARE_BYTES = 256 };

/* Pointer encodings of .eh_frame_hdr. */
enum { EH_UDATA4 = 0x03, EH_SDATA4 = 0x0b, EH_PCREL = 0x10, EH_DATAREL = 0x30 };

_Static_assert(JITSIGHT_TIER_STUB + 1 == JITDUMP_TIER_COUNT, "tiers are written as they are");

/* A report is encoded twice: with no stretch to learn its size, and then in place. */
struct encoder {
	struct stretch stretch;
	uint64_t size, record_start;
	uint32_t pid;
	uint32_t padding; // Goes at the end of the first record, which is always an extension.
	union record_head first;
};

static inline void put(struct encoder *out, const void *bytes, size_t size)
{
	if (out->stretch.bytes && bytes)
		memcpy(out->stretch.bytes + out->size, bytes, size);
	out->size += size;
}

static inline void put_u32(struct encoder *out, uint32_t value)
{
	put(out, &value, sizeof(value));
}

static inline void put_u64(struct encoder *out, uint64_t value)
{
	put(out, &value, sizeof(value));
}

static inline void put_text(struct encoder *out, const char *text)
{
	if (text)
		put(out, text, strnlen(text, MAX_TEXT));
	out->size++;
}

static void begin_record(struct encoder *out)
{
	out->record_start = out->size;
	out->size += sizeof(union record_head);
	put_u64(out, out->stretch.time_ns);
}

static void end_record(struct encoder *out, enum jitdump_type type)
{
	if (out->record_start == 0)
		out->size += out->padding;
	union record_head head = { .type = type, .size = out->size - out->record_start };
	if (out->record_start == 0)
		out->first = head;
	else if (out->stretch.bytes)
		memcpy(out->stretch.bytes + out->record_start, &head, sizeof(head));
}

static void begin_extension(struct encoder *out, const struct report *report,
			    enum jitdump_extension_kind kind, const void *address)
{
	begin_record(out);
	put_u64(out, (uintptr_t)address);
	put_u64(out, 0); // No line entries.
	put_u32(out, JITDUMP_EXTENSION_MAGIC);
	put_u32(out, kind);
	put_u64(out, report->jit_id);
}

static void put_code_extension(struct encoder *out, const struct report *report)
{
	const struct jitsight_code *code = report->code;
	size_t inlined_lines = code->inline_count ? code->line_count : 0;
	begin_extension(out, report, JITDUMP_EXTENSION_CODE, code->address);
	put_u64(out, report->late_ns);
	put_u64(out, (uintptr_t)code->eh_frame);
	put_u32(out, code->flags & JITSIGHT_NO_BYTES ? JITDUMP_NO_BYTES : 0);
	put_u32(out, code->tier);
	put_u32(out, code->line);
	put_u32(out, code->inline_count);
	put_u32(out, inlined_lines);
	put_text(out, code->tier_name);
	put_text(out, code->file);
	for (size_t i = 0; i < inlined_lines; i++)
		put_u32(out, code->lines[i].inlined);
	for (size_t i = 0; i < code->inline_count; i++) {
		put_u32(out, code->inlines[i].caller);
		put_u32(out, code->inlines[i].call_line);
		put_u32(out, code->inlines[i].line);
		put_text(out, code->inlines[i].name);
		put_text(out, code->inlines[i].file);
	}
	end_record(out, JITDUMP_DEBUG_INFO);
}

static void put_line(struct encoder *out, const struct jitsight_code *code, const struct jitsight_line *line,
		     uint64_t offset)
{
	put_u64(out, (uintptr_t)code->address + offset);
	put_u32(out, line->line);
	put_u32(out, 0); // The discriminator.
	put_text(out, line->file ?: line->inlined ? code->inlines[line->inlined - 1].file : code->file);
}

/* perf takes the last entry for the end of the table, so the last line is repeated at the end of the code. */
static void put_lines(struct encoder *out, const struct jitsight_code *code)
{
	begin_record(out);
	put_u64(out, (uintptr_t)code->address);
	put_u64(out, code->line_count + 1);
	for (size_t i = 0; i < code->line_count; i++)
		put_line(out, code, &code->lines[i], code->lines[i].offset);
	put_line(out, code, &code->lines[code->line_count - 1], code->size);
	end_record(out, JITDUMP_DEBUG_INFO);
}

/*
 * perf lays out the code, then .eh_frame at the next multiple of 8, then .eh_frame_hdr. The relative pointers
 * hold there only if the JIT did the same, so only then is perf told that the data is mapped.
 */
static void put_unwinding(struct encoder *out, const struct jitsight_code *code)
{
	int32_t frame_offset = roundup(code->size, 8), frame_size = code->eh_frame_size;
	uint32_t cie_length;
	memcpy(&cie_length, code->eh_frame, sizeof(cie_length));
	const struct {
		uint8_t version, frame_encoding, count_encoding, table_encoding;
		int32_t frame, count, code, fde;
	} header = { 1,
		     EH_PCREL | EH_SDATA4,
		     EH_UDATA4,
		     EH_DATAREL | EH_SDATA4,
		     .frame = -frame_size - 4,
		     .count = 1,
		     .code = -frame_size - frame_offset,
		     .fde = (int32_t)(cie_length + sizeof(cie_length) - frame_size) };
	bool as_in_perf = (uintptr_t)code->eh_frame == (uintptr_t)code->address + frame_offset;

	begin_record(out);
	put_u64(out, frame_size + sizeof(header));
	put_u64(out, sizeof(header));
	put_u64(out, as_in_perf ? frame_size + sizeof(header) : 0);
	put(out, code->eh_frame, frame_size);
	put(out, &header, sizeof(header));
	end_record(out, JITDUMP_UNWINDING_INFO);
}

/* gettid would be a fifth of the cost of a call. The id of a thread's CPU clock holds the same number. */
static uint32_t thread_id(void)
{
	enum { CLOCK_KIND_BITS = 3 };
	clockid_t clock;
	return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> CLOCK_KIND_BITS) : gettid();
}

static void put_load(struct encoder *out, const struct jitsight_code *code)
{
	begin_record(out);
	put_u32(out, out->pid);
	put_u32(out, out->stretch.bytes ? thread_id() : 0);
	put_u64(out, (uintptr_t)code->address);
	put_u64(out, (uintptr_t)code->address);
	put_u64(out, code->size);
	put_u64(out, out->stretch.offset / DUMP_ALIGNMENT); // An index that no other writer can choose.
	put_text(out, code->name);
	put(out, code->flags & JITSIGHT_NO_BYTES ? NULL : code->bytes ?: code->address, code->size);
	end_record(out, JITDUMP_LOAD);
}

static void put_report(struct encoder *out, const struct report *report)
{
	if (report->retired) {
		begin_extension(out, report, JITDUMP_EXTENSION_RETIRE, report->retired);
		end_record(out, JITDUMP_DEBUG_INFO);
	}
	if (report->code) {
		put_code_extension(out, report);
		if (report->code->line_count)
			put_lines(out, report->code);
		if (report->code->eh_frame_size)
			put_unwinding(out, report->code);
		put_load(out, report->code);
	}
	if (report->stopped) {
		begin_extension(out, report, JITDUMP_EXTENSION_STOP, NULL);
		put_u32(out, report->stop_error);
		end_record(out, JITDUMP_DEBUG_INFO);
	}
}

int jitsight_report_write(const struct report *report, struct dump *dump)
{
	const struct jitsight_code *code = report->code;
	if (code && MAX(code->size, code->eh_frame_size) > JITDUMP_MAX_RECORD_SIZE)
		return -E2BIG;
	struct encoder measure = { 0 };
	put_report(&measure, report);
	uint64_t size = roundup(measure.size, DUMP_ALIGNMENT);
	if (size > JITDUMP_MAX_RECORD_SIZE)
		return -E2BIG;

	struct encoder out = { .pid = dump->pid, .padding = size - measure.size };
	int status = jitsight_dump_reserve(dump, size, report->stopped ? 0 : SPARE_BYTES, &out.stretch);
	if (status < 0)
		return status;
	put_report(&out, report);
	stretch_commit(&out.stretch, out.first);
	return 0;
}

static bool sources_valid(const struct jitsight_code *code)
{
	if ((code->line_count && !code->lines) || (code->inline_count && !code->inlines))
		return false;
	for (size_t i = 0; i < code->inline_count; i++) {
		if (!code->inlines[i].name || code->inlines[i].caller > i)
			return false;
	}
	for (size_t i = 0; i < code->line_count; i++) {
		const struct jitsight_line *line = &code->lines[i];
		if (line->offset >= code->size || line->inlined > code->inline_count ||
		    (i > 0 && line->offset < line[-1].offset))
			return false;
	}
	return true;
}

bool jitsight_code_valid(const struct jitsight_code *code)
{
	return code->name && code->name[0] && code->address && code->size > 0 && code->line <= UINT32_MAX &&
	       code->tier < JITDUMP_TIER_COUNT && !(code->flags & ~JITSIGHT_NO_BYTES) &&
	       (code->eh_frame_size == 0 || (code->eh_frame && code->eh_frame_size >= sizeof(uint32_t))) &&
	       sources_valid(code);
}
