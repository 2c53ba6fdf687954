#include "code/inlining.h"

#include "base/map.h"
#include "code/flow_graph.h"

enum {
	MAX_WAY_TO_TRAP = 256, // Instructions, which put the frame's values where the trap expects them.
	MAX_WAY_TO_POLL = 4,
	EPILOGUE_LENGTH = 5, // Instructions: free the frame, restore the frame pointer, poll and return.
	LONG_STRETCH = 32, // Instructions without a position; room for a whole method that left no trace.
};

/* What some candidates have in common: the function of a site, and all its callers. */
struct shared_frames {
	uint32_t site; // NO_SITE while there are no candidates.
	bool lines_differ; // They are not all on that site's line.
	bool goes_deeper; // Some are in what was inlined into it.
};

enum direction { BEFORE, AFTER };

/* What is known of one instruction. */
struct place {
	uint32_t site; // Its position if that is known, else NO_SITE.
	enum { PLAIN, POLL, TRAP, GUARD, NULL_CHECK } role;
	struct shared_frames candidates[2]; // By direction.
	struct shared_frames loop; // Of all the positions in its loop, if that has a poll.
	bool in_plain_loop; // Its loop has no unseen call.
	bool is_remote; // In a loop or a long stretch that has no known position.
};

struct inference {
	struct code *code;
	struct flow_graph graph;
	struct place *places; // By node.
	uint32_t *depths; // By site, for those that the code came with.
	uint32_t root; // The code's own function, at an unknown line.
	uint32_t stray_site, body_offset;
	struct map has_unseen_calls, marks; // By inlined_call; by site.
};

static const struct code_site *site_of(const struct inference *in, uint32_t site)
{
	return &in->code->sites.items[site];
}

/* The same for all sites of one function that was inlined at one place. */
static uint64_t inlined_call(const struct inference *in, uint32_t site)
{
	const struct code_site *at = site_of(in, site);
	return at->caller == NO_SITE ? 0 : map_pair(at->caller + 1, (uint32_t)at->function->shared.serial);
}

static struct shared_frames only(uint32_t site)
{
	return (struct shared_frames){ site };
}

static struct shared_frames caller_of(const struct inference *in, struct shared_frames frames)
{
	return (struct shared_frames){ site_of(in, frames.site)->caller, .goes_deeper = true };
}

/* Of two lines in one function, it keeps that of @p a. */
static struct shared_frames share(const struct inference *in, struct shared_frames a, struct shared_frames b)
{
	if (a.site == NO_SITE || b.site == NO_SITE)
		return a.site == NO_SITE ? b : a;
	while (inlined_call(in, a.site) != inlined_call(in, b.site)) {
		if (in->depths[a.site] >= in->depths[b.site])
			a = caller_of(in, a);
		else
			b = caller_of(in, b);
	}
	return (struct shared_frames){ a.site == in->root ? b.site : a.site,
				       a.lines_differ || b.lines_differ || a.site != b.site,
				       a.goes_deeper || b.goes_deeper };
}

/* A damaged recording may give any number for a site. */
static uint32_t checked(const struct inference *in, uint32_t site)
{
	return site < in->root && in->depths[site] < CODE_MAX_INLINE_DEPTH ? site : in->root;
}

static void know(struct inference *in, uint32_t node, uint32_t site, unsigned role)
{
	if (node != NO_NODE && site != NO_SITE && in->places[node].site == NO_SITE) {
		in->places[node].site = site;
		in->places[node].role = role;
	}
}

static void apply_fact(struct inference *in, const struct code_fact *fact)
{
	uint32_t call = flow_graph_call_before(&in->graph, fact->offset), site = checked(in, fact->value);
	uint32_t node = flow_graph_node_at(&in->graph, fact->offset);
	if (fact->kind == FACT_CHECK || (fact->kind == FACT_SAFEPOINT && call == NO_NODE))
		know(in, node, site, POLL);
	else if (fact->kind == FACT_SAFEPOINT || fact->kind == FACT_TRAP)
		know(in, call, site, fact->kind == FACT_TRAP ? TRAP : PLAIN);
	else if (fact->kind == FACT_PLAIN_LOOP && node != NO_NODE)
		in->places[node].in_plain_loop = true;
	else if (fact->kind == FACT_UNSEEN_CALL)
		map_insert(&in->has_unseen_calls, inlined_call(in, site));
	else if (fact->kind == FACT_BODY)
		in->body_offset = fact->offset;
}

/* The known position to which all paths from @p node lead without a branch, or NULL. */
static struct place *follow(const struct inference *in, uint32_t node, unsigned max_steps)
{
	for (unsigned steps = 0; node != NO_NODE && steps < max_steps; steps++) {
		const struct flow_node *at = &in->graph.nodes.items[node];
		if (at->flow == FLOW_BRANCH)
			break;
		if (in->places[node].site != NO_SITE)
			return &in->places[node];
		node = at->next[at->flow == FLOW_JUMP];
	}
	return NULL;
}

/* A check that fails leads to a call whose position is that of the check. */
static void find_checks(struct inference *in)
{
	for (uint32_t i = 0; i < in->graph.nodes.count; i++) {
		const struct flow_node *node = &in->graph.nodes.items[i];
		for (size_t way = 0; node->flow == FLOW_BRANCH && way < 2; way++) {
			const struct place *end = follow(in, node->next[way], MAX_WAY_TO_TRAP);
			if (end && end->role == TRAP)
				know(in, i, end->site, GUARD);
		}
	}
	vec_for_each(fact, &in->code->facts) {
		if (fact->kind != FACT_NULL_CHECK)
			continue;
		const struct place *end =
			follow(in, flow_graph_node_at(&in->graph, fact->value), MAX_WAY_TO_TRAP);
		know(in, flow_graph_node_at(&in->graph, fact->offset), end ? end->site : NO_SITE, NULL_CHECK);
	}
}

/* In code that is not coarse, all spans but the stray ones are the compiler's word. */
static void trust_spans(struct inference *in)
{
	for (uint32_t i = 0; i < in->graph.nodes.count; i++) {
		uint32_t site = code_site_at(in->code, in->graph.nodes.items[i].offset);
		struct place *place = &in->places[i];
		if (site == in->stray_site || place->role == POLL ||
		    in->graph.nodes.items[i].flow == FLOW_CALL)
			continue;
		place->site = checked(in, site);
		place->role = PLAIN;
	}
}

/* Whether the function is entered or left here, as far as the graph shows. */
static bool is_boundary(const struct flow_node *node, enum direction direction)
{
	if (direction == BEFORE)
		return !node->offset || (!node->previous_count && node->flow != FLOW_NOP);
	return node->flow == FLOW_RETURN || (node->flow == FLOW_JUMP && node->next[1] == NO_NODE);
}

static void add_candidates(struct inference *in, uint32_t node, enum direction direction,
			   struct shared_frames added, struct flow_nodes *changed)
{
	if (node == NO_NODE)
		return;
	struct shared_frames *known = &in->places[node].candidates[direction], old = *known;
	*known = share(in, old, added);
	bool is_same = known->site == old.site && known->lines_differ == old.lines_differ &&
		       known->goes_deeper == old.goes_deeper;
	if (!is_same && in->places[node].site == NO_SITE)
		vec_push(changed, node);
}

/* Carries each known position along all paths, up to the next one. */
static void spread(struct inference *in, enum direction direction)
{
	AUTO_FREE struct flow_nodes changed = { 0 };
	for (uint32_t i = 0; i < in->graph.nodes.count; i++) {
		if (in->places[i].site != NO_SITE)
			vec_push(&changed, i);
		else if (is_boundary(&in->graph.nodes.items[i], direction))
			add_candidates(in, i, direction, only(in->root), &changed);
	}
	while (changed.count) {
		uint32_t at = changed.items[--changed.count];
		const struct flow_node *node = &in->graph.nodes.items[at];
		const struct place *place = &in->places[at];
		struct shared_frames carried =
			place->site != NO_SITE ? only(place->site) : place->candidates[direction];
		const uint32_t *onward =
			direction == BEFORE ? node->next : &in->graph.previous[node->first_previous];
		for (uint32_t i = 0; i < (direction == BEFORE ? 2 : node->previous_count); i++)
			add_candidates(in, onward[i], direction, carried, &changed);
	}
}

static bool is_free_poll(const struct place *place)
{
	return place && place->role == POLL && place->loop.site == NO_SITE;
}

/* One that no other loop has taken. A counted loop has it just outside, to poll once for many rounds. */
static struct place *poll_of_loop(const struct inference *in, const struct flow_nodes *body)
{
	struct place *outside = NULL;
	vec_for_each(node, body) {
		if (is_free_poll(&in->places[*node]))
			return &in->places[*node];
		const struct flow_node *at = &in->graph.nodes.items[*node];
		for (size_t way = 0; at->flow == FLOW_BRANCH && way < 2; way++) {
			struct place *end = follow(in, at->next[way], MAX_WAY_TO_POLL);
			outside = is_free_poll(end) ? end : outside;
		}
	}
	return outside;
}

/*
 * A loop's exits bring in candidates from outside it, which its body cannot be. But only the loop's own poll
 * shows whose loop it is: its other positions may all be in one method that it calls.
 */
static void study_loop(void *context, const struct flow_nodes *body)
{
	struct inference *in = context;
	struct shared_frames all = only(NO_SITE);
	vec_for_each(node, body)
		all = share(in, all, only(in->places[*node].site));
	struct place *poll = poll_of_loop(in, body);
	if (poll)
		poll->loop = share(in, only(poll->site), all);
	vec_for_each(node, body) {
		struct place *place = &in->places[*node];
		place->is_remote |= all.site == NO_SITE;
		if (poll && place->loop.site == NO_SITE) {
			place->loop = poll->loop;
			place->in_plain_loop = poll->in_plain_loop && !poll->loop.goes_deeper;
		}
	}
}

static void find_long_stretches(struct inference *in)
{
	size_t count = in->graph.nodes.count;
	for (size_t first = 0, end; first < count; first = end + 1) {
		for (end = first; end < count && in->places[end].site == NO_SITE;)
			end++;
		for (size_t i = first; end - first >= LONG_STRETCH && i < end; i++)
			in->places[i].is_remote = true;
	}
}

static bool is_prologue_or_epilogue(const struct inference *in, uint32_t node)
{
	for (size_t i = node; i < MIN(node + EPILOGUE_LENGTH, in->graph.nodes.count); i++) {
		const struct flow_node *at = &in->graph.nodes.items[i];
		if (at->flow == FLOW_RETURN)
			return true;
		if (at->flow == FLOW_JUMP || at->flow == FLOW_CALL || at->next[1] <= i)
			break;
	}
	return in->graph.nodes.items[node].offset < in->body_offset;
}

static bool is_condition_of_guard(const struct inference *in, uint32_t node)
{
	const struct flow_node *at = &in->graph.nodes.items[node];
	return at->flow == FLOW_NEXT && at->next[0] != NO_NODE && in->places[at->next[0]].role == GUARD;
}

/* Candidates that are no deeper than the loop's owner may be from outside the loop. */
static struct shared_frames within_loop(const struct inference *in, struct shared_frames frames,
					struct shared_frames loop)
{
	if (loop.site == NO_SITE || in->depths[frames.site] > in->depths[loop.site])
		return frames;
	if (in->depths[frames.site] < in->depths[loop.site])
		return loop;
	frames.goes_deeper &= loop.goes_deeper;
	return frames;
}

static struct shared_frames frames_of(const struct inference *in, uint32_t node)
{
	const struct place *place = &in->places[node];
	// The access that doubles as a null check may have been moved up from later on.
	if (place->role == NULL_CHECK) {
		struct shared_frames frames = share(in, only(place->site), place->candidates[AFTER]);
		return frames.site == place->site ? only(place->site) : frames;
	}
	if (place->site != NO_SITE)
		return only(place->site);
	if (is_condition_of_guard(in, node))
		return only(in->places[node + 1].site);

	struct shared_frames frames = share(in, place->candidates[AFTER], place->candidates[BEFORE]);
	if (frames.site == NO_SITE || is_prologue_or_epilogue(in, node))
		return only(share(in, frames, only(in->root)).site);
	frames = within_loop(in, frames, place->loop);
	frames.goes_deeper |= place->is_remote && !place->in_plain_loop &&
			      map_find(&in->has_unseen_calls, inlined_call(in, frames.site));
	return frames;
}

/* Without a line, as a lambda's class has none, it takes a signature to tell the caller. */
static char *name_of_caller(const struct function *caller)
{
	const char *signature = caller->line ? "" : caller->signature;
	return xasprintf("in %s%s%s", caller->name, *signature ? " " : "", signature);
}

/* A mark has its caller's name and place, so that views tell one function's from another's. */
uint32_t inlining_add_mark(struct code *code, uint32_t caller)
{
	const struct function *function = code->sites.items[caller].function;
	AUTO_FREE char *signature = name_of_caller(function);
	SCOPED(function) mark =
		function_create_with_signature(INLINED_MARK, signature, function->file, function->line, NULL);
	return code_add_site(code, mark, 0, caller);
}

static uint32_t marked_site(struct inference *in, struct shared_frames frames)
{
	struct map_entry *known = map_insert(&in->marks, map_pair(frames.lines_differ, frames.site));
	if (!known->value) {
		struct code_site site = *site_of(in, frames.site);
		uint32_t caller = frames.lines_differ ? code_add_site(in->code, site.function, 0, site.caller)
						      : frames.site;
		known->value = inlining_add_mark(in->code, caller);
	}
	return (uint32_t)known->value;
}

static void write_spans(struct inference *in)
{
	for (uint32_t i = 0; i < in->graph.nodes.count; i++) {
		uint32_t offset = in->graph.nodes.items[i].offset;
		// A thread that a poll has stopped returns to the poll, and is looked up by the byte before.
		if (in->places[i].role == POLL && i && in->graph.nodes.items[i - 1].flow != FLOW_CALL)
			code_add_span(in->code, offset - 1, in->places[i].site);
		struct shared_frames frames = frames_of(in, i);
		code_add_span(in->code, offset, frames.goes_deeper ? marked_site(in, frames) : frames.site);
	}
}

static void infer(struct inference *in)
{
	AUTO_FREE struct place *places = in->places = xcalloc(in->graph.nodes.count, sizeof(*places));
	for (size_t i = 0; i < in->graph.nodes.count; i++)
		places[i] = (struct place){ NO_SITE, PLAIN, { only(NO_SITE), only(NO_SITE) }, only(NO_SITE) };
	vec_for_each(fact, &in->code->facts)
		apply_fact(in, fact);
	find_checks(in);
	if (!in->code->coarse)
		trust_spans(in);
	spread(in, BEFORE);
	spread(in, AFTER);
	flow_graph_visit_loops(&in->graph, study_loop, in);
	find_long_stretches(in);
	in->code->spans.count = 0;
	write_spans(in);
}

/* Without instructions, only the callers of a sample have a position. */
static void keep_return_addresses(struct inference *in)
{
	uint32_t elsewhere = marked_site(in, only(in->root));
	in->code->spans.count = 0;
	code_add_span(in->code, 0, elsewhere);
	vec_for_each(fact, &in->code->facts) {
		if (fact->kind == FACT_SAFEPOINT && fact->offset) {
			code_add_span(in->code, fact->offset - 1, checked(in, fact->value));
			code_add_span(in->code, fact->offset, elsewhere);
		}
	}
}

/* The first release stored no facts, but each of its coarse spans ends at a safepoint. */
static void add_facts_from_spans(struct code *code)
{
	for (size_t i = 1; i < code->spans.count; i++) {
		const struct code_span *span = &code->spans.items[i];
		vec_push(&code->facts, (struct code_fact){ FACT_SAFEPOINT, span->offset, span[-1].site });
	}
}

void inlining_replace_guesses(struct code *code, unsigned machine)
{
	struct inference in = { code, .stray_site = NO_SITE };
	vec_for_each(fact, &code->facts) {
		if (fact->kind == FACT_STRAY_SITE)
			in.stray_site = fact->value;
	}
	if (!code->coarse && in.stray_site == NO_SITE)
		return;
	if (!code->facts.count)
		add_facts_from_spans(code);

	in.root = code_add_site(code, code->function, 0, NO_SITE);
	AUTO_FREE uint32_t *depths = in.depths = xcalloc(code->sites.count, sizeof(*depths));
	for (uint32_t i = 0; i < code->sites.count; i++)
		depths[i] = site_of(&in, i)->caller == NO_SITE ? 0 : depths[site_of(&in, i)->caller] + 1;

	if (flow_graph_init(&in.graph, code, machine))
		infer(&in);
	else if (code->coarse)
		keep_return_addresses(&in);
	flow_graph_deinit(&in.graph);
	map_deinit(&in.has_unseen_calls);
	map_deinit(&in.marks);
}
