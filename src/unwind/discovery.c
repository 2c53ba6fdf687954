#include "unwind/discovery.h"

#include <unistd.h>

#include "arch/insn.h"
#include "base/hash.h"
#include "code/cache_policies.h"
#include "code/extent.h"
#include "code/match.h"

enum {
	FIRST_REACH = 8 << 10, // How far on each side of a pc to look at first.
	LAST_REACH = 128 << 10,
	EDGE = 1 << 10, // A function that comes this near to the end of the window may go on beyond it.
	GAP_SIZE = 32, // So many equal bytes are not code.
	MIN_ADDRESS = 1 << 16,
	MIN_VERSIONS_TO_TIDY = 4096,
	MAX_MARKS = 4096,
};

/* After that long, code that was replaced may have been replaced again, unseen. */
#define MAX_DELAY_NS (25 * NS_PER_MS)

/* When a version was last known to be in place. */
struct version_check {
	uint64_t epoch, time_ns;
	uint64_t hash; // Of its bytes then, patches included.
	bool gone;
};

struct discovery {
	struct process *process;
	struct code_map *versions;
	size_t tidy_at;
	uint64_t tidied_ns;
	struct map check_by_serial;
	struct cache marks; // By the hash of their names.
};

struct discovery *discovery_create(struct process *process)
{
	struct discovery *discovery = NEW(struct discovery);
	*discovery = (struct discovery){ process, code_map_create(), MIN_VERSIONS_TO_TIDY };
	return discovery;
}

static void free_checks(struct map *checks)
{
	map_for_each(entry, checks)
		free(entry->pointer);
	map_deinit(checks);
}

void discovery_destroy(struct discovery *discovery)
{
	code_map_destroy(discovery->versions);
	free_checks(&discovery->check_by_serial);
	cache_clear(&discovery->marks, &cache_of_code);
	free(discovery);
}

const struct code_map *discovery_versions(const struct discovery *discovery)
{
	return discovery->versions;
}

/* One that is sampled again is found again. */
static bool is_obsolete(void *context, const struct claim *version)
{
	const struct discovery *discovery = context;
	const struct version_check *check =
		map_get(&discovery->check_by_serial, version->code->shared.serial);
	return check->time_ns + CACHE_LONG_IDLE_NS < discovery->tidied_ns ||
	       code_map_is_superseded(discovery->versions, version,
				      time_before(discovery->tidied_ns, NS_PER_S));
}

static void tidy(struct discovery *discovery, uint64_t time_ns)
{
	if (code_map_claim_count(discovery->versions) < discovery->tidy_at &&
	    time_ns < discovery->tidied_ns + CACHE_LONG_IDLE_NS)
		return;
	discovery->tidied_ns = time_ns;
	cache_expire(&discovery->marks, &cache_of_code, time_ns);
	code_map_remove_if(discovery->versions, is_obsolete, discovery);
	struct map old = discovery->check_by_serial;
	discovery->check_by_serial = (struct map){ 0 };
	for (size_t i = 0; i < code_map_claim_count(discovery->versions); i++) {
		const struct code *code = code_map_claim(discovery->versions, i)->code;
		if (code)
			map_insert(&discovery->check_by_serial, code->shared.serial)->pointer =
				map_remove(&old, code->shared.serial);
	}
	free_checks(&old);
	discovery->tidy_at = MAX(2 * code_map_claim_count(discovery->versions), MIN_VERSIONS_TO_TIDY);
}

/* Compares a version with memory once in each batch. Memory that cannot be read is no news. */
static struct version_check *check_version(struct discovery *discovery, const struct code *code)
{
	struct memory *memory = discovery->process->memory;
	struct version_check *check = map_get(&discovery->check_by_serial, code->shared.serial);
	if (check->gone || check->epoch == memory_epoch(memory))
		return check;
	check->epoch = memory_epoch(memory);

	uint64_t now_ns = memory_now_ns(memory);
	AUTO_FREE uint8_t *bytes = xmalloc(code->size);
	if (!memory_read_uncached(memory, code->start, bytes, code->size))
		return check;
	uint64_t hash = hash_bytes(bytes, code->size, 0);
	check->gone =
		hash != check->hash && code_match(code, HOST_MACHINE, 0, bytes, code->size) < MATCH_PATCHED;
	check->hash = hash;
	if (!check->gone)
		check->time_ns = now_ns;
	return check;
}

static bool is_gap(const uint8_t *bytes)
{
	return (bytes[0] == 0 || bytes[0] == 0xcc) && memcmp(bytes, bytes + 1, GAP_SIZE - 1) == 0;
}

/* Reads the memory around @p pc as far as it looks like code, into @p room. */
static struct code_window read_window(struct discovery *discovery, uint64_t pc, size_t reach,
				      struct buffer *room)
{
	const struct process *process = discovery->process;
	const struct mapping *low = process_mapping_at(process, pc), *high = low;
	for (const struct mapping *other; pc - low->start < reach &&
					  (other = process_mapping_at(process, low->start - 1)) &&
					  !other->image;)
		low = other;
	for (const struct mapping *other;
	     high->end - pc < reach && (other = process_mapping_at(process, high->end)) && !other->image;)
		high = other;
	uint64_t start = pc - MIN(pc - low->start, reach), end = pc + MIN(high->end - pc, reach);

	// Some of a mapping may have been unmapped, which the kernel does not report.
	uint64_t page = (uint64_t)getpagesize();
	vec_reserve(room, end - start);
	if (!memory_read_uncached(process->memory, start, room->items, end - start)) {
		for (uint64_t at = start, next; at < end; at = next) {
			next = MIN((at & -page) + page, end);
			if (!memory_read_uncached(process->memory, at, room->items + (at - start), next - at))
				memset(room->items + (at - start), 0, next - at);
		}
	}

	size_t from = pc - start, to = from;
	while (from > 0 && (from < GAP_SIZE || !is_gap(room->items + from - GAP_SIZE)))
		from--;
	while (to < end - start && (to + GAP_SIZE > end - start || !is_gap(room->items + to)))
		to++;
	from -= MIN(from, (start + from) % INSN_ALIGNMENT); // The first instruction may begin with zeroes,
	to = MIN(to + INSN_MAX_SIZE, end - start); // and the last may end in them.
	return (struct code_window){ HOST_MACHINE, start + from, room->items + from, to - from };
}

static bool is_mapped(void *memory, uint64_t value)
{
	uint8_t byte;
	return value >= MIN_ADDRESS &&
	       (memory_read(memory, value, &byte, 1) || memory_read(memory, value - 1, &byte, 1));
}

static struct code *make_version(struct discovery *discovery, uint64_t pc, bool returns)
{
	AUTO_BUFFER room = { 0 };
	struct code_window window;
	struct extent extent;
	for (size_t reach = FIRST_REACH;; reach *= 4) {
		window = read_window(discovery, pc - returns, reach, &room);
		if (!extent_find(&window, pc - window.address, returns, &extent))
			return NULL;
		// Decoding that starts inside a large function finds pieces of it, so the window counts.
		bool cut_before = pc - window.address > reach - EDGE && extent.start < reach / 2;
		bool cut_after = window.address + extent.end - pc > reach - EDGE;
		if (reach >= LAST_REACH || (!cut_before && !cut_after))
			break;
	}
	window = (struct code_window){ HOST_MACHINE, window.address + extent.start,
				       window.bytes + extent.start, extent.end - extent.start };

	AUTO_FREE char *name =
		xasprintf("[jit %08x]", extent_hash(&window, is_mapped, discovery->process->memory));
	SCOPED(function) function = function_create(name, NULL, 0, NULL);
	struct code *code =
		code_create(function, (struct tier){ CODE_UNNAMED }, window.address, (uint32_t)window.size);
	code->bytes = xmemdup(window.bytes, window.size);
	return code;
}

/* @param earliest_ns When what it replaces was last seen. */
static void add_version(struct discovery *discovery, uint64_t pc, bool returns, uint64_t earliest_ns)
{
	const struct memory *memory = discovery->process->memory;
	uint64_t before_ns = memory_now_ns(memory);
	SCOPED(code) code = make_version(discovery, pc, returns);
	if (!code)
		return;
	struct version_check check = { memory_epoch(memory), before_ns,
				       hash_bytes(code->bytes, code->size, 0) };
	map_insert(&discovery->check_by_serial, code->shared.serial)->pointer =
		xmemdup(&check, sizeof(check));
	code_map_add(discovery->versions, &(struct claim){ .untimed = true,
							   .start = code->start,
							   .size = code->size,
							   .since_ns = memory_now_ns(memory),
							   .earliest_ns = earliest_ns,
							   .code = code });
}

struct verdict discovery_find(struct discovery *discovery, const struct sighting *sighting, bool returns)
{
	if (!insn_can_decode(HOST_MACHINE) || !memory_exists(discovery->process->memory))
		return (struct verdict){ 0 };
	tidy(discovery, sighting->time_ns);

	const struct claim *newest =
		code_map_find(discovery->versions, sighting->remote_addr, UINT64_MAX).before;
	const struct version_check *check = newest ? check_version(discovery, newest->code) : NULL;
	if (!check || check->gone)
		add_version(discovery, sighting->remote_addr + returns, returns, check ? check->time_ns : 0);

	struct sighting own = *sighting;
	own.witness = sighting->witness_is_later ? NULL : sighting->witness;
	struct candidates found = code_map_find(discovery->versions, own.remote_addr, own.time_ns);
	struct verdict verdict = verdict_of(&found, &own);
	if (!verdict.count)
		return verdict;

	// Without a witness, a version counts only if seen soon after the sample, or on both sides of it.
	const struct claim *last = verdict.claims[verdict.count - 1];
	check = map_get(&discovery->check_by_serial, last->code->shared.serial);
	bool left_unseen = check->gone && check->time_ns < own.time_ns;
	bool came_unseen = last->since_ns > own.time_ns + MAX_DELAY_NS;
	if (!own.witness && (left_unseen || came_unseen))
		verdict.evidence = EVIDENCE_NONE;
	return verdict;
}

struct code *discovery_name(struct discovery *discovery, const struct verdict *verdict)
{
	if (verdict->evidence != EVIDENCE_AMBIGUOUS)
		return verdict->evidence == EVIDENCE_NONE ? NULL : verdict->claims[0]->code;

	if (cache_count(&discovery->marks) == MAX_MARKS)
		cache_clear(&discovery->marks, &cache_of_code);
	AUTO_FREE char *name = verdict_ambiguous_name(verdict);
	struct map_entry *entry = cache_insert(&discovery->marks, hash_bytes(name, strlen(name), 0));
	if (!entry->pointer) {
		SCOPED(function) function = function_create(name, NULL, 0, NULL);
		entry->pointer = code_create(function, (struct tier){ CODE_UNKNOWN }, 0, 0);
	}
	return entry->pointer;
}
