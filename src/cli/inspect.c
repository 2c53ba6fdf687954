#include "perf_tools/inspect/inspect.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/output.h"

enum { OPTION_JSON = FIRST_LONG_OPTION, OPTION_STRICT };

static const struct option long_options[] = {
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "quiet", no_argument, NULL, 'q' },
	{ "strict", no_argument, NULL, OPTION_STRICT },
	{ 0 },
};

struct entry_printer {
	const struct inspection *inspection;
	struct json json;
	bool as_json, begun;
};

static const char *position_unit(const struct inspection *inspection)
{
	return inspection->is_jitdump ? "offset" : "line";
}

static void print_entry(struct entry_printer *listing, const struct inspected_entry *entry)
{
	bool timed = listing->inspection->is_jitdump;
	if (!listing->begun)
		printf("%9s  %s%16s %7s  name\n", position_unit(listing->inspection),
		       timed ? "kind                      time  " : "", "address", "size");
	printf("%9" PRIu64 "  ", entry->position);
	if (timed)
		printf("%-14s %15" PRIu64 "  ", entry->kind, entry->stamp);
	AUTO_FREE char *name = text_printable(entry->name);
	printf("%16" PRIx64 " %7" PRIu64 "%s%s\n", entry->address, entry->size, *name ? "  " : "", name);
}

/* Not before it is needed, so that an input that is refused leaves no half of an object. */
static void begin_json(struct entry_printer *listing)
{
	if (listing->begun)
		return;
	json_begin_object(&listing->json, NULL);
	if (listing->inspection->visit)
		json_begin_array(&listing->json, "entries");
}

static void write_entry(struct entry_printer *listing, const struct inspected_entry *entry)
{
	struct json *json = &listing->json;
	begin_json(listing);
	// As text, because many readers of JSON round large numbers.
	AUTO_FREE char *address = xasprintf("0x%" PRIx64, entry->address);
	json_begin_object(json, NULL);
	json_string(json, "kind", entry->kind);
	json_uint(json, position_unit(listing->inspection), entry->position);
	if (listing->inspection->is_jitdump)
		json_uint(json, "time", entry->stamp);
	json_string(json, "address", address);
	json_uint(json, "size", entry->size);
	json_string(json, "name", entry->name);
	json_end_object(json);
}

static void list_entry(void *context, const struct inspected_entry *entry)
{
	struct entry_printer *listing = context;
	(listing->as_json ? write_entry : print_entry)(listing, entry);
	listing->begun = true;
}

static bool has_flaw(const struct inspection *inspection, size_t kind, enum flaw_severity severity)
{
	return inspection->flaws[kind].count && flaw_descriptions[kind].severity == severity;
}

static bool has_problems(const struct inspection *inspection)
{
	for (size_t kind = 0; kind < FLAW_KIND_COUNT; kind++) {
		if (has_flaw(inspection, kind, SEVERITY_PROBLEM))
			return true;
	}
	return false;
}

static void write_flaws(struct json *json, const char *key, const struct inspection *inspection,
			enum flaw_severity severity)
{
	json_begin_array(json, key);
	for (size_t kind = 0; kind < FLAW_KIND_COUNT; kind++) {
		if (!has_flaw(inspection, kind, severity))
			continue;
		AUTO_FREE char *name = xstrdup(flaw_descriptions[kind].key);
		for (char *letter = name; *letter; letter++)
			*letter = (char)tolower(*letter);
		json_begin_object(json, NULL);
		json_string(json, "kind", name);
		json_uint(json, "count", inspection->flaws[kind].count);
		json_uint(json, position_unit(inspection), inspection->flaws[kind].first_position);
		json_string(json, "message", flaw_descriptions[kind].text);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_summary(struct entry_printer *listing)
{
	const struct inspection *inspection = listing->inspection;
	struct json *json = &listing->json;
	begin_json(listing);
	if (inspection->visit)
		json_end_array(json);

	json_string(json, "format", inspection->is_jitdump ? "jitdump" : "perf_map");
	json_uint(json, "bytes", inspection->bytes);
	json_uint(json, "unparsed_bytes", inspection->unparsed_bytes);
	json_uint(json, "code_bytes", inspection->code_bytes);
	json_uint(json, "loads", inspection->loads);
	if (inspection->is_jitdump) {
		json_uint(json, "moves", inspection->moves);
		json_uint(json, "debug_infos", inspection->debug_infos);
		json_uint(json, "unwinding_infos", inspection->unwinding_infos);
		json_uint(json, "closes", inspection->closes);
		json_uint(json, "unknown_records", inspection->unknown_records);
		json_uint(json, "version", inspection->header.version);
		json_uint(json, "pid", inspection->header.pid);
		json_uint(json, "machine", inspection->header.machine);
		json_uint(json, "flags", inspection->header.flags);
		json_bool(json, "big_endian", inspection->big_endian);
	}
	write_flaws(json, "problems", inspection, SEVERITY_PROBLEM);
	write_flaws(json, "notes", inspection, SEVERITY_NOTE);
	json_end_object(json);
	putchar('\n');
}

static void print_flaws(const char *label, const struct inspection *inspection, enum flaw_severity severity)
{
	for (size_t kind = 0; kind < FLAW_KIND_COUNT; kind++) {
		const struct flaw *flaw = &inspection->flaws[kind];
		if (!has_flaw(inspection, kind, severity))
			continue;
		printf("%s at %s %" PRIu64, label, position_unit(inspection), flaw->first_position);
		if (flaw->count > 1)
			printf(", and %" PRIu64 " more", flaw->count - 1);
		printf(": %s\n", flaw_descriptions[kind].text);
	}
}

static void print_summary(struct entry_printer *listing)
{
	const struct inspection *inspection = listing->inspection;
	const struct jitdump_header *header = &inspection->header;
	if (listing->begun)
		putchar('\n');
	if (inspection->is_jitdump)
		printf("Jitdump of process %" PRIu32 ": version %" PRIu32 ", %s-endian, ELF machine %" PRIu32
		       ", times in %s\n"
		       "Records: %" PRIu64 " load, %" PRIu64 " move, %" PRIu64 " debug_info, %" PRIu64
		       " unwinding_info, %" PRIu64 " close, %" PRIu64 " unknown\n",
		       header->pid, header->version, inspection->big_endian ? "big" : "little",
		       header->machine,
		       header->flags & JITDUMP_FLAG_ARCH_TIMESTAMP ? "CPU ticks" : "nanoseconds",
		       inspection->loads, inspection->moves, inspection->debug_infos,
		       inspection->unwinding_infos, inspection->closes, inspection->unknown_records);
	else
		printf("Perf map entries: %" PRIu64 "\n", inspection->loads);
	printf("Bytes: %" PRIu64 " of code announced, %" PRIu64 " in the file, %" PRIu64 " unparsed\n",
	       inspection->code_bytes, inspection->bytes, inspection->unparsed_bytes);

	print_flaws("Problem", inspection, SEVERITY_PROBLEM);
	print_flaws("Note", inspection, SEVERITY_NOTE);
	if (!has_problems(inspection))
		puts("No problems.");
}

static struct error *run_inspect(int argc, char **argv, int *exit_status_out)
{
	struct inspection inspection = { .visit = list_entry };
	struct entry_printer listing = { &inspection, { stdout } };
	inspection.context = &listing;
	bool strict = false;
	for (int option = 0; option != -1;) {
		TRY(command_next_option(argc, argv, "q", long_options, &option));
		listing.as_json |= option == OPTION_JSON;
		strict |= option == OPTION_STRICT;
		if (option == 'q')
			inspection.visit = NULL;
	}
	if (argc - optind != 1)
		return error_new(ERROR_USAGE, "name one jitdump or perf map");

	AUTO_FD fd = -1;
	TRY(input_open_as(argv[optind], "a jit-PID.dump or a perf-PID.map", &fd));
	TRY(inspect_file(fd, input_name(argv[optind]), &inspection));
	(listing.as_json ? write_summary : print_summary)(&listing);
	*exit_status_out = strict && has_problems(&inspection);
	return output_flush(stdout, "the output");
}

const struct command inspect_command = {
	.name = "inspect",
	.summary = "List a jitdump or a perf map, and say what is wrong with it",
	.help = "Usage: jitsight inspect [--json] [-q] [--strict] FILE\n\n"
		"Lists the entries of a jitdump or a perf map, and then its problems, which cost a\n"
		"profile names, lines or times, and notes on what profilers can cope with.\n"
		"FILE may be - for standard input.\n\n"
		"  -q, --quiet            leave out the entries\n"
		"      --json             for scripts\n"
		"      --strict           exit with status 1 if there is a problem\n",
	.run = run_inspect,
};
