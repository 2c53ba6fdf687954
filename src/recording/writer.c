#include "recording/writer.h"

#include <errno.h>

#include "base/cache.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/witness.h"
#include "recording/chunk.h"

enum {
	FLUSH_SIZE = 4 << 20,
	MAX_SITES = 1 << 20, // Keeps any one record well inside a chunk.
	MAX_REMEMBERED =
		1 << 20, // Beyond it a table is forgotten, and its entries are written again as needed.
};

/* Each entry that is written again makes the file larger, so most recordings end before any is forgotten. */
static const struct cache_policy policy = { 300 * NS_PER_S };

struct chunk_table {
	struct buffer records;
	uint32_t count, flushed_count;
	struct cache known; // From the hash or the serial of an entry to its number.
};

struct writer {
	int fd, copy_fd, write_errno;
	const atomic_bool *impatient; // May be NULL.
	char *name;
	uint32_t id;
	struct chunk_encoder *encoder;
	struct chunk_table tables[CHUNK_KIND_COUNT];
	struct buffer record, output;
	uint64_t last_sample_ns, expiry_ns;
};

static void put_text(struct buffer *record, const char *text)
{
	buffer_put(record, text, strnlen(text, UINT16_MAX));
	buffer_u8(record, 0);
}

/* Appends its arguments to the record in hand, as varints. */
#define PUT(writer, ...) \
	put_numbers(&(writer)->record, (const uint64_t[]){ __VA_ARGS__ }, \
		    sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

static void put_numbers(struct buffer *record, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_varint(record, numbers[i]);
}

static void flush(struct writer *writer)
{
	// A chunk refers only to those before it.
	static const enum chunk_kind order[] = {
		CHUNK_RUN,    CHUNK_STREAMS, CHUNK_PROCESSES,	 CHUNK_THREADS,	  CHUNK_STRINGS,
		CHUNK_LABELS, CHUNK_SCRIPTS, CHUNK_SOURCE_LINES, CHUNK_FUNCTIONS, CHUNK_CODE,
		CHUNK_BYTES,  CHUNK_CALLS,   CHUNK_CLAIMS,	 CHUNK_WITNESSES, CHUNK_FRAMES,
		CHUNK_STACKS, CHUNK_SAMPLES, CHUNK_MARKERS,	 CHUNK_NOTES,	  CHUNK_COUNTERS,
		CHUNK_END,
	};
	_Static_assert(ARRAY_SIZE(order) == CHUNK_KIND_COUNT - 1, "every kind has its place");

	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		enum chunk_kind kind = order[i];
		struct chunk_table *table = &writer->tables[kind];
		if (!table->records.count)
			continue;
		// These two say how many claims went before, since a name is safe only if none is missing.
		bool counts_claims = kind == CHUNK_SAMPLES || kind == CHUNK_END;
		uint32_t first =
			counts_claims ? writer->tables[CHUNK_CLAIMS].count : table->flushed_count + 1;
		chunk_put(writer->encoder,
			  &(struct chunk){ writer->id, kind, first, buffer_cursor(&table->records) },
			  &writer->output);
		table->records.count = 0;
		table->flushed_count = table->count;
	}
	writer->last_sample_ns = 0;

	const struct buffer *output = &writer->output;
	if (!writer->write_errno)
		writer->write_errno =
			-fd_write_all_or_give_up(writer->fd, output->items, output->count, writer->impatient);
	if (writer->copy_fd >= 0 && fd_write_all(writer->copy_fd, output->items, output->count) != 0)
		writer->copy_fd = -1;
	writer->output.count = 0;
}

/* Files the record in hand, which defines @p entries entries, and gives the number of the last. */
static uint32_t commit_many(struct writer *writer, enum chunk_kind kind, uint32_t entries)
{
	struct chunk_table *table = &writer->tables[kind];
	buffer_varint(&table->records, writer->record.count);
	buffer_put(&table->records, writer->record.items, writer->record.count);
	writer->record.count = 0;
	table->count += entries;
	if (table->records.count >= FLUSH_SIZE)
		flush(writer);
	return table->count;
}

static uint32_t commit(struct writer *writer, enum chunk_kind kind)
{
	return commit_many(writer, kind, 1);
}

static uint32_t recall(struct writer *writer, enum chunk_kind kind, uint64_t key)
{
	const struct map_entry *entry = cache_find(&writer->tables[kind].known, key);
	return entry ? (uint32_t)entry->value : 0;
}

static uint32_t remember(struct writer *writer, enum chunk_kind kind, uint64_t key, uint32_t number)
{
	struct cache *known = &writer->tables[kind].known;
	if (cache_count(known) == MAX_REMEMBERED)
		cache_clear(known, &policy);
	cache_insert(known, key)->value = number;
	return number;
}

/* Files the record in hand unless an equal one was. Among a million, two hashes agree once in 2^25 runs. */
static uint32_t commit_once(struct writer *writer, enum chunk_kind kind)
{
	uint64_t hash = hash_bytes(writer->record.items, writer->record.count, writer->id);
	uint32_t number = recall(writer, kind, hash) ?: remember(writer, kind, hash, commit(writer, kind));
	writer->record.count = 0;
	return number;
}

struct writer *writer_create(int fd, const char *name, const struct run_info *run)
{
	struct writer *writer = NEW(struct writer);
	writer->fd = fd;
	writer->copy_fd = -1;
	writer->name = xstrdup(name);
	writer->id = (uint32_t)hash_bytes(&run->wall_ns, sizeof(run->wall_ns), clock_now_ns());
	writer->encoder = chunk_encoder_create();

	chunk_put_header(&writer->output);
	PUT(writer, run->start_ns, run->wall_ns, run->machine);
	put_text(&writer->record, run->command);
	put_text(&writer->record, run->host);
	put_text(&writer->record, run->kernel);
	put_text(&writer->record, run->recorder_version);
	commit(writer, CHUNK_RUN);
	return writer;
}

void writer_destroy(struct writer *writer)
{
	for (size_t kind = 0; kind < CHUNK_KIND_COUNT; kind++) {
		buffer_deinit(&writer->tables[kind].records);
		cache_clear(&writer->tables[kind].known, &policy);
	}
	chunk_encoder_destroy(writer->encoder);
	buffer_deinit(&writer->record);
	buffer_deinit(&writer->output);
	free(writer->name);
	free(writer);
}

void writer_copy_to(struct writer *writer, int fd)
{
	writer->copy_fd = fd;
}

void writer_give_up_when(struct writer *writer, const atomic_bool *impatient)
{
	writer->impatient = impatient;
}

bool writer_expire(struct writer *writer, uint64_t time_ns)
{
	if (time_ns < writer->expiry_ns)
		return false;
	bool is_first = !writer->expiry_ns;
	writer->expiry_ns = time_ns + policy.idle_ns;
	for (size_t kind = 0; kind < CHUNK_KIND_COUNT && !is_first; kind++) {
		if (kind != CHUNK_NOTES) // They are few, and one that was forgotten would be shown twice.
			cache_expire(&writer->tables[kind].known, &policy, time_ns);
	}
	return !is_first;
}

void writer_add_stream(struct writer *writer, uint32_t stream, const struct stream *description)
{
	PUT(writer, stream, description->frequency_hz);
	put_text(&writer->record, description->event);
	put_text(&writer->record, stream_kind_unit(description->kind));
	put_text(&writer->record, description->sampler);
	PUT(writer, description->kind, description->limits);
	commit(writer, CHUNK_STREAMS);
}

void writer_add_process(struct writer *writer, uint32_t process, pid_t pid, const char *name,
			const char *container)
{
	PUT(writer, process, (uint32_t)pid);
	put_text(&writer->record, name);
	put_text(&writer->record, container);
	commit(writer, CHUNK_PROCESSES);
}

void writer_add_thread(struct writer *writer, uint32_t thread, uint32_t process, pid_t tid, const char *name)
{
	PUT(writer, thread, process, (uint32_t)tid);
	put_text(&writer->record, name);
	commit(writer, CHUNK_THREADS);
}

uint32_t writer_add_string(struct writer *writer, const char *text)
{
	if (!*text)
		return 0;
	put_text(&writer->record, text);
	return commit_once(writer, CHUNK_STRINGS);
}

static void put_probe(struct writer *writer, const struct script_probe *probe)
{
	PUT(writer, probe->from.line, probe->from.column, probe->no_token, probe->no_name);
}

static uint32_t add_script(struct writer *writer, const struct script *script)
{
	uint32_t number = recall(writer, CHUNK_SCRIPTS, script->hash);
	if (number)
		return number;
	put_text(&writer->record, script->name);
	put_text(&writer->record, script_has_inline_map(script) ? "" : script->map_url);
	buffer_zigzag(&writer->record, script->line_offset);
	PUT(writer, script->line_count, script->checksum.count, script->checksum.crc, script->probes.count);
	vec_for_each(probe, &script->probes)
		put_probe(writer, probe);
	return remember(writer, CHUNK_SCRIPTS, script->hash, commit(writer, CHUNK_SCRIPTS));
}

static void put_script_function(struct writer *writer, uint32_t script,
				const struct script_function *function)
{
	PUT(writer, script);
	if (!script)
		return;
	PUT(writer, function->head.line + 1, function->head.column, function->name.line + 1,
	    function->name.column, function->owner.line + 1, function->owner.column);
	put_probe(writer, &function->probe);
}

uint32_t writer_add_function(struct writer *writer, const struct function *function)
{
	uint32_t number = recall(writer, CHUNK_FUNCTIONS, function->shared.serial);
	if (number)
		return number;
	uint32_t name = writer_add_string(writer, function->name),
		 file = writer_add_string(writer, function->file);
	uint32_t module = writer_add_string(writer, function->module);
	uint32_t signature = writer_add_string(writer, function->signature);
	uint32_t script = function->in_script ? add_script(writer, function->in_script->script) : 0;
	PUT(writer, name, file, module, function->line, function->column, signature);
	put_script_function(writer, script, function->in_script);
	return remember(writer, CHUNK_FUNCTIONS, function->shared.serial,
			commit_once(writer, CHUNK_FUNCTIONS));
}

static void put_positions(struct writer *writer, const struct code *code, const uint32_t *functions,
			  uint32_t site_count)
{
	PUT(writer, site_count);
	for (uint32_t i = 0; i < site_count; i++) {
		const struct code_site *site = &code->sites.items[i];
		PUT(writer, functions[i], site->line, site->caller == NO_SITE ? 0 : i - site->caller);
	}
	size_t span_count = site_count ? MIN(code->spans.count, MAX_SITES) : 0;
	PUT(writer, span_count);
	struct code_span last = { 0, NO_SITE };
	for (size_t i = 0; i < span_count; last = code->spans.items[i++]) {
		PUT(writer, code->spans.items[i].offset - last.offset);
		buffer_zigzag(&writer->record, (int32_t)(code->spans.items[i].site - last.site));
	}
	uint32_t column_count = code_has_columns(code) ? site_count : 0;
	PUT(writer, column_count);
	for (uint32_t i = 0; i < column_count; i++)
		PUT(writer, code->sites.items[i].column);
}

static void put_facts(struct writer *writer, const struct code *code)
{
	size_t count = MIN(code->facts.count, MAX_SITES);
	if (count) // A missing field reads as 0.
		PUT(writer, count);
	struct code_fact last = { 0 };
	for (size_t i = 0; i < count; last = code->facts.items[i++]) {
		PUT(writer, code->facts.items[i].kind);
		buffer_zigzag(&writer->record, (int32_t)(code->facts.items[i].offset - last.offset));
		buffer_zigzag(&writer->record, (int32_t)(code->facts.items[i].value - last.value));
	}
}

uint32_t writer_add_code(struct writer *writer, const struct code *code)
{
	uint32_t number = recall(writer, CHUNK_CODE, code->shared.serial);
	if (number)
		return number;

	uint32_t site_count = code->sites.count <= MAX_SITES ? (uint32_t)code->sites.count : 0;
	AUTO_FREE uint32_t *functions = xcalloc(site_count, sizeof(*functions));
	for (uint32_t i = 0; i < site_count; i++)
		functions[i] = writer_add_function(writer, code->sites.items[i].function);
	uint32_t function = writer_add_function(writer, code->function),
		 tier = writer_add_string(writer, code->tier.name);

	unsigned flags = (code->coarse ? STORED_COARSE : 0) | (code->short_lived ? STORED_SHORT_LIVED : 0);
	PUT(writer, function, code->tier.kind, tier, code->start, code->size, flags, code->compiled_ns);
	put_positions(writer, code, functions, site_count);
	put_facts(writer, code);
	number = remember(writer, CHUNK_CODE, code->shared.serial, commit(writer, CHUNK_CODE));
	if (code->bytes)
		writer_add_bytes(writer, number, code->bytes, code->size);
	return number;
}

uint32_t writer_add_witness(struct writer *writer, const uint8_t *bytes)
{
	buffer_put(&writer->record, bytes, WITNESS_SIZE);
	return commit_once(writer, CHUNK_WITNESSES);
}

uint32_t writer_add_frame(struct writer *writer, const struct stored_frame *frame)
{
	PUT(writer, frame->kind, frame->returns, frame->subject, frame->position, frame->process,
	    frame->tier_kind, frame->tier_name);
	if (frame->column)
		PUT(writer, frame->column);
	return commit_once(writer, CHUNK_FRAMES);
}

uint32_t writer_add_labels(struct writer *writer, const struct label *labels, size_t count)
{
	uint64_t strings[2 * RECORDING_MAX_LABELS];
	count = MIN(count, RECORDING_MAX_LABELS);
	for (size_t i = 0; i < count; i++) {
		strings[2 * i] = writer_add_string(writer, labels[i].name);
		strings[2 * i + 1] = writer_add_string(writer, labels[i].value);
	}
	if (!count)
		return 0;
	PUT(writer, count);
	put_numbers(&writer->record, strings, 2 * count);
	return commit_once(writer, CHUNK_LABELS);
}

uint32_t writer_extend_stack(struct writer *writer, uint32_t stack, uint32_t *frames, size_t count)
{
	uint32_t next;
	for (; count && (next = recall(writer, CHUNK_STACKS, map_pair(stack, *frames))); count--)
		*frames++ = stack = next;
	if (!count)
		return stack;

	// The rest is new: one record gives the whole branch.
	next = writer->tables[CHUNK_STACKS].count + 1;
	PUT(writer, stack, count);
	for (size_t i = 0; i < count; i++) {
		PUT(writer, frames[i]);
		frames[i] = stack = remember(writer, CHUNK_STACKS, map_pair(stack, frames[i]), next++);
	}
	return commit_many(writer, CHUNK_STACKS, (uint32_t)count);
}

uint32_t writer_add_stack(struct writer *writer, const uint32_t *frames, size_t count)
{
	AUTO_FREE uint32_t *copy = xmemdup(frames, count * sizeof(*frames));
	return writer_extend_stack(writer, 0, copy, count);
}

void writer_add_bytes(struct writer *writer, uint32_t code, const uint8_t *bytes, size_t size)
{
	if (size > CODE_MAX_BYTES)
		return;
	PUT(writer, code, size);
	buffer_put(&writer->record, bytes, size);
	commit(writer, CHUNK_BYTES);
}

void writer_add_call(struct writer *writer, uint32_t code, uint64_t address, const char *name)
{
	uint32_t string = writer_add_string(writer, name);
	PUT(writer, code, address, string);
	commit(writer, CHUNK_CALLS);
}

void writer_add_claim(struct writer *writer, uint32_t process, const struct claim *claim)
{
	uint32_t code = claim->code ? writer_add_code(writer, claim->code) : 0;
	PUT(writer, process, claim->kind, claim->untimed, claim->start, claim->size, claim->since_ns,
	    claim->since_ns - claim->earliest_ns, claim->order, code);
	commit(writer, CHUNK_CLAIMS);
}

void writer_add_sample(struct writer *writer, const struct stored_sample *sample)
{
	buffer_zigzag(&writer->record, (int64_t)(sample->time_ns - writer->last_sample_ns));
	writer->last_sample_ns = sample->time_ns;
	PUT(writer, sample->stack, sample->thread, sample->stream, sample->weight, sample->flags,
	    sample->witness, sample->witness_delay_us);
	if (sample->labels) // A missing field reads as 0.
		PUT(writer, sample->labels);
	commit(writer, CHUNK_SAMPLES);
}

void writer_add_marker(struct writer *writer, const struct stored_marker *marker)
{
	PUT(writer, marker->time_ns, marker->duration_ns, marker->kind, marker->process, marker->thread,
	    marker->labels, marker->stack);
	commit(writer, CHUNK_MARKERS);
}

void writer_add_note(struct writer *writer, unsigned level, const char *text)
{
	PUT(writer, level);
	put_text(&writer->record, text);
	commit_once(writer, CHUNK_NOTES);
}

void writer_add_script_note(struct writer *writer, const struct script *script, unsigned level,
			    const char *text)
{
	uint32_t number = add_script(writer, script);
	PUT(writer, level);
	put_text(&writer->record, text);
	PUT(writer, number);
	commit_once(writer, CHUNK_NOTES);
}

void writer_add_source_line(struct writer *writer, const char *file, uint32_t line, const char *text)
{
	uint32_t string = writer_add_string(writer, file);
	PUT(writer, string, line);
	put_text(&writer->record, text);
	commit(writer, CHUNK_SOURCE_LINES);
}

void writer_add_count(struct writer *writer, const char *counter, uint64_t amount)
{
	PUT(writer, amount);
	put_text(&writer->record, counter);
	commit(writer, CHUNK_COUNTERS);
}

void writer_add_end(struct writer *writer, uint64_t end_ns)
{
	PUT(writer, end_ns);
	commit(writer, CHUNK_END);
}

struct error *writer_flush(struct writer *writer)
{
	flush(writer);
	if (writer->write_errno == ETIMEDOUT)
		return error_new(ERROR_SYSTEM,
				 "%s has stalled, so the recording is cut short; check what reads it",
				 writer->name);
	return writer->write_errno ? error_from_errno(writer->write_errno, "cannot write %s", writer->name)
				   : NULL;
}
