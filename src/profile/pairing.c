#include "profile/pairing.h"

#include "base/text.h"
#include "profile/short_paths.h"

struct position {
	int64_t line, column;
};

/* The functions of one side that nothing tells apart. As a rule that is one. */
struct candidate {
	uint32_t group; // By name, signature and file.
	enum diff_side side;
	struct position position;
	uint32_t name, file; // Numbers of texts.
	uint32_t whole_name; // With the signature, if that counts.
	bool is_anonymous;
	uint32_t key; // 0 until it is paired.
};

struct candidates_of_side {
	struct candidate **items; // By position.
	size_t count;
};

struct candidate_group {
	struct candidates_of_side sides[DIFF_SIDES];
};

/* A function whose name is enough to pair it, and so shows how far its part of the file has moved. */
struct anchor {
	uint32_t file;
	struct position from, to;
};

struct pairer {
	struct intern_table texts, candidate_ids;
	struct map lacks; // By name: what some function of that name lacks.
	struct map depths; // By name and file: how many components of their paths tell those apart.
	VEC(struct candidate) candidates;
	VEC(struct anchor) anchors; // By file and position.
	uint32_t last_key;
};

enum { LACKS_SIGNATURE = 1, LACKS_COLUMN = 2 };

static void pairer_deinit(struct pairer *pairer)
{
	intern_table_deinit(&pairer->texts);
	intern_table_deinit(&pairer->candidate_ids);
	map_deinit(&pairer->lacks);
	map_deinit(&pairer->depths);
	vec_free(&pairer->candidates);
	vec_free(&pairer->anchors);
}

PRINTF(2, 3) static uint32_t text_id(struct pairer *pairer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	return intern_string(&pairer->texts, text);
}

/* An anonymous function is called after its place, and the line in that changes when it moves. */
static int lasting_length(const struct profile_function *function)
{
	AUTO_FREE char *place = xasprintf(" %s:%u", path_base(function->file), function->line);
	return (int)(strlen(function->name) - (text_ends_with(function->name, place) ? strlen(place) : 0));
}

static uint32_t lasting_name(struct pairer *pairer, const struct profile_function *function)
{
	return text_id(pairer, "%.*s", lasting_length(function), function->name);
}

static uint64_t *lacks_of(struct pairer *pairer, const struct profile_function *function)
{
	return &map_insert(&pairer->lacks, lasting_name(pairer, function))->value;
}

static uint64_t name_and_file(struct pairer *pairer, const struct profile_function *function)
{
	uint32_t file = text_id(pairer, "%s", path_base(function->file));
	return map_pair(lasting_name(pairer, function), file);
}

/* Releases differ in their folders, so those count only where a name is in two files of one name. */
static void find_depths(struct pairer *pairer, const struct profile *profile)
{
	CLEANUP(map_deinit) struct map last_files = { 0 };
	vec_for_each(function, &profile->functions) {
		uint64_t key = name_and_file(pairer, function);
		struct map_entry *last = map_insert(&last_files, key),
				 *depth = map_insert(&pairer->depths, key);
		depth->value = MAX(depth->value,
				   last->pointer ? path_tail_to_differ(last->pointer, function->file) : 1);
		last->pointer = (char *)function->file;
	}
}

static uint32_t add_candidate(struct pairer *pairer, enum diff_side side,
			      const struct profile_function *function)
{
	uint64_t lacks = *lacks_of(pairer, function);
	const char *signature = lacks & LACKS_SIGNATURE ? "" : function->signature;
	int length = lasting_length(function);
	uint32_t file = text_id(pairer, "%s\n%s", path_base(function->module), path_base(function->file));
	uint64_t depth = map_find(&pairer->depths, name_and_file(pairer, function))->value;
	uint32_t path = text_id(pairer, "%u\n%s", file, path_tail(function->file, depth));
	// The lines of `--lines` move with their function.
	uint32_t line = function->frame_line ? 1 + function->frame_line - function->line : 0;
	uint32_t name = text_id(pairer, "%d\n%s\n%u", function->kind == NAME_KERNEL, function->name, line);
	struct candidate candidate = {
		.group = text_id(pairer, "%d\n%.*s\n%s\n%u\n%u", function->kind == NAME_KERNEL, length,
				 function->name, signature, path, line),
		.side = side,
		.position = { function->line, lacks & LACKS_COLUMN ? 0 : function->column },
		.name = name,
		.file = file,
		.whole_name = text_id(pairer, "%u\n%s", name, signature),
		.is_anonymous = function->name[length],
	};
	int64_t key[] = { candidate.group, side, candidate.position.line, candidate.position.column };
	bool added;
	uint32_t id = intern(&pairer->candidate_ids, key, sizeof(key), &added);
	if (added)
		vec_push(&pairer->candidates, candidate);
	return id;
}

static int compare_positions(struct position a, struct position b)
{
	return COMPARE(a.line, b.line) ?: COMPARE(a.column, b.column);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = *(struct candidate *const *)left, *b = *(struct candidate *const *)right;
	return COMPARE(a->group, b->group) ?: COMPARE(a->side, b->side) ?: compare_positions(a->position, b->position);
}

static int compare_anchors(const void *left, const void *right)
{
	const struct anchor *a = left, *b = right;
	return COMPARE(a->file, b->file) ?: compare_positions(a->from, b->from);
}

static void pair(struct pairer *pairer, struct candidate *before, struct candidate *after)
{
	before->key = after->key = ++pairer->last_key;
}

static bool pair_by_name(struct pairer *pairer, const struct candidate_group *group)
{
	struct candidate *before = group->sides[DIFF_BEFORE].items[0],
			 *after = group->sides[DIFF_AFTER].items[0];
	if (group->sides[DIFF_BEFORE].count > 1 || group->sides[DIFF_AFTER].count > 1 || before->is_anonymous)
		return false;
	pair(pairer, before, after);
	if (before->position.line && after->position.line)
		vec_push(&pairer->anchors,
			 (struct anchor){ before->file, before->position, after->position });
	return true;
}

enum neighbour { NEIGHBOUR_ABOVE, NEIGHBOUR_BELOW };

static const struct anchor *anchor_near(const struct pairer *pairer, const struct candidate *before,
					enum neighbour neighbour)
{
	struct anchor here = { before->file, before->position };
	size_t at = vec_partition_point(&pairer->anchors, anchor, compare_anchors(anchor, &here) < 0);
	at -= neighbour == NEIGHBOUR_ABOVE;
	return at < pairer->anchors.count && pairer->anchors.items[at].file == before->file
		       ? &pairer->anchors.items[at]
		       : NULL;
}

static struct position moved_like(struct position position, const struct anchor *anchor)
{
	if (!anchor)
		return position;
	if (position.column && position.line == anchor->from.line)
		position.column += anchor->to.column - anchor->from.column;
	position.line += anchor->to.line - anchor->from.line;
	return position;
}

static struct candidate *find_after(const struct candidate_group *group, struct position position)
{
	const struct candidates_of_side *after = &group->sides[DIFF_AFTER];
	size_t at = vec_partition_point(after, other, compare_positions((*other)->position, position) < 0);
	return at < after->count && compare_positions(after->items[at]->position, position) == 0
		       ? after->items[at]
		       : NULL;
}

/* What @p before has become, if it has moved as far as its neighbour. */
static struct candidate *follow(const struct pairer *pairer, const struct candidate_group *group,
				const struct candidate *before, enum neighbour neighbour)
{
	return find_after(group, moved_like(before->position, anchor_near(pairer, before, neighbour)));
}

static size_t count_followed(const struct pairer *pairer, const struct candidate_group *group,
			     enum neighbour neighbour)
{
	size_t count = 0;
	vec_for_each(before, &group->sides[DIFF_BEFORE])
		count += follow(pairer, group, *before, neighbour) != NULL;
	return count;
}

/* Equal numbers alone prove little, as the two runs need not have sampled the same ones. */
static bool moved_in_order(const struct pairer *pairer, const struct candidate_group *group)
{
	const struct candidates_of_side *before = &group->sides[DIFF_BEFORE],
					*after = &group->sides[DIFF_AFTER];
	const struct anchor *below = anchor_near(pairer, *vec_last(before), NEIGHBOUR_BELOW);
	if (before->count != after->count || before->count < 2 ||
	    (below && compare_positions(below->from, below->to) == 0))
		return false;
	struct anchor first = { .from = before->items[0]->position, .to = after->items[0]->position };
	bool all_alike = true, all_moved = true;
	for (size_t i = 0; i < before->count; i++) {
		struct position from = before->items[i]->position;
		all_alike &= compare_positions(moved_like(from, &first), after->items[i]->position) == 0;
		all_moved &= !find_after(group, from);
	}
	return all_alike || all_moved;
}

static void pair_by_position(struct pairer *pairer, const struct candidate_group *group)
{
	const struct candidates_of_side *before = &group->sides[DIFF_BEFORE];
	if (moved_in_order(pairer, group)) {
		for (size_t i = 0; i < before->count; i++)
			pair(pairer, before->items[i], group->sides[DIFF_AFTER].items[i]);
		return;
	}
	bool prefers_below = count_followed(pairer, group, NEIGHBOUR_BELOW) >
			     count_followed(pairer, group, NEIGHBOUR_ABOVE);
	enum neighbour order[] = { prefers_below, !prefers_below };
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		vec_for_each(candidate, before) {
			struct candidate *after = follow(pairer, group, *candidate, order[i]);
			if (after && !after->key && !(*candidate)->key)
				pair(pairer, *candidate, after);
		}
	}
}

static void pair_within_groups(struct pairer *pairer)
{
	AUTO_VEC(struct candidate *) sorted = { 0 };
	vec_for_each(candidate, &pairer->candidates)
		vec_push(&sorted, candidate);
	vec_sort(&sorted, compare_candidates);

	AUTO_VEC(struct candidate_group) crowded = { 0 };
	for (size_t next = 0; next < sorted.count;) {
		struct candidate_group group = { 0 };
		for (uint32_t id = sorted.items[next]->group;
		     next < sorted.count && sorted.items[next]->group == id; next++) {
			struct candidates_of_side *side = &group.sides[sorted.items[next]->side];
			if (!side->count++)
				side->items = &sorted.items[next];
		}
		if (group.sides[DIFF_BEFORE].count && group.sides[DIFF_AFTER].count &&
		    !pair_by_name(pairer, &group))
			vec_push(&crowded, group);
	}
	vec_sort(&pairer->anchors, compare_anchors);
	vec_for_each(group, &crowded)
		pair_by_position(pairer, group);
}

/* A name's only function may have changed its signature. */
static uint32_t last_resort(const struct map *counts, const struct candidate *candidate)
{
	return map_find(counts, candidate->name)->value == map_pair(1, 1) ? candidate->name
									  : candidate->whole_name;
}

static void pair_the_rest(struct pairer *pairer)
{
	CLEANUP(map_deinit) struct map counts = { 0 };
	vec_for_each(candidate, &pairer->candidates)
		map_insert(&counts, candidate->name)->value +=
			map_pair(candidate->side == DIFF_BEFORE, candidate->side == DIFF_AFTER);

	CLEANUP(map_deinit) struct map sides = { 0 };
	vec_for_each(candidate, &pairer->candidates) {
		if (!candidate->key)
			map_insert(&sides, last_resort(&counts, candidate))->value |= 1U << candidate->side;
	}
	uint32_t first_shared_key = pairer->last_key + (uint32_t)pairer->candidates.count + 1;
	vec_for_each(candidate, &pairer->candidates) {
		if (candidate->key)
			continue;
		uint32_t name = last_resort(&counts, candidate);
		bool in_both = map_find(&sides, name)->value == (1U << DIFF_SIDES) - 1;
		candidate->key = in_both ? first_shared_key + name : ++pairer->last_key;
	}
}

struct pairing pairing_of(const struct profile *before, const struct profile *after)
{
	const struct profile *profiles[DIFF_SIDES] = { before, after };
	CLEANUP(pairer_deinit) struct pairer pairer = { 0 };
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		find_depths(&pairer, profiles[side]);
		vec_for_each(function, &profiles[side]->functions)
			*lacks_of(&pairer, function) |= (*function->signature ? 0 : LACKS_SIGNATURE) |
							(function->column ? 0 : LACKS_COLUMN);
	}

	// Until they are paired, the keys are the numbers of the candidates.
	struct pairing pairing;
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		pairing.keys[side] = xcalloc(profiles[side]->functions.count, sizeof(uint32_t));
		for (size_t i = 0; i < profiles[side]->functions.count; i++)
			pairing.keys[side][i] =
				add_candidate(&pairer, side, &profiles[side]->functions.items[i]);
	}
	pair_within_groups(&pairer);
	pair_the_rest(&pairer);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		for (size_t i = 0; i < profiles[side]->functions.count; i++)
			pairing.keys[side][i] = pairer.candidates.items[pairing.keys[side][i]].key;
	}
	return pairing;
}

void pairing_deinit(struct pairing *pairing)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		free(pairing->keys[side]);
}
