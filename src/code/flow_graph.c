#include "code/flow_graph.h"

#include <elf.h>

enum {
	MAX_CODE_SIZE = 2 << 20, // Three times what HotSpot will compile.
	LOOP_STEPS_PER_NODE = 64, // As if loops were nested this deeply.
};

uint32_t flow_graph_node_at(const struct flow_graph *graph, uint32_t offset)
{
	size_t at = vec_partition_point(&graph->nodes, node, node->offset < offset);
	return at < graph->nodes.count && graph->nodes.items[at].offset == offset ? (uint32_t)at : NO_NODE;
}

uint32_t flow_graph_call_before(const struct flow_graph *graph, uint32_t offset)
{
	uint32_t after =
		offset == graph->size ? (uint32_t)graph->nodes.count : flow_graph_node_at(graph, offset);
	return after && after != NO_NODE && graph->nodes.items[after - 1].flow == FLOW_CALL ? after - 1
											    : NO_NODE;
}

/* Until link_forwards, a node has the offset of its jump's target in place of the node there. */
static void decode(struct flow_graph *graph, const struct code *code, unsigned machine)
{
	struct insn insn;
	for (uint32_t offset = 0; offset < code->size; offset += insn.size) {
		if (!insn_decode(machine, code->bytes + offset, code->size - offset, code->start + offset,
				 &insn))
			insn = (struct insn){ .size = machine == EM_AARCH64 ? 4 : 1, .flow = FLOW_TRAP };
		bool jumps = insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH;
		uint32_t target =
			jumps && insn.target ? MIN(insn.target - code->start, code->size) : code->size;
		vec_push(&graph->nodes, (struct flow_node){ offset, insn.flow, { NO_NODE, target } });
	}
}

static void link_forwards(struct flow_graph *graph, const struct code *code)
{
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		struct flow_node *node = &graph->nodes.items[i];
		bool ends = node->flow == FLOW_JUMP || node->flow == FLOW_RETURN || node->flow == FLOW_TRAP;
		node->next[0] = ends || i + 1 == graph->nodes.count ? NO_NODE : i + 1;
		node->next[1] =
			node->next[1] < code->size ? flow_graph_node_at(graph, node->next[1]) : NO_NODE;
	}
	vec_for_each(fact, &code->facts) {
		uint32_t call =
			fact->kind == FACT_TRAP ? flow_graph_call_before(graph, fact->offset) : NO_NODE;
		if (call != NO_NODE)
			graph->nodes.items[call].next[0] = NO_NODE;
	}
}

/* Counts each node's predecessors, and lists them too if there is a list yet. */
static void add_previous(struct flow_graph *graph)
{
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		for (size_t way = 0; way < 2; way++) {
			uint32_t next = graph->nodes.items[i].next[way];
			if (next == NO_NODE)
				continue;
			struct flow_node *node = &graph->nodes.items[next];
			if (graph->previous)
				graph->previous[node->first_previous + node->previous_count] = i;
			node->previous_count++;
		}
	}
}

static void link_backwards(struct flow_graph *graph)
{
	add_previous(graph);
	uint32_t edges = 0;
	vec_for_each(node, &graph->nodes) {
		node->first_previous = edges;
		edges += node->previous_count;
		node->previous_count = 0;
	}
	graph->previous = xcalloc(edges, sizeof(*graph->previous));
	add_previous(graph);
}

bool flow_graph_init(struct flow_graph *graph, const struct code *code, unsigned machine)
{
	*graph = (struct flow_graph){ .size = code->size };
	if (!code->bytes || !code->size || code->size > MAX_CODE_SIZE || !insn_can_decode(machine))
		return false;
	decode(graph, code, machine);
	link_forwards(graph, code);
	link_backwards(graph);
	return true;
}

void flow_graph_deinit(struct flow_graph *graph)
{
	vec_free(&graph->nodes);
	free(graph->previous);
}

/* A depth-first search. A node's descendants are those that were entered after it and before it was left. */
struct loop_search {
	const struct flow_graph *graph;
	struct search_mark {
		uint32_t entered; // Counts from 1.
		uint32_t loop; // The last one whose body it was put in.
		uint8_t ways_taken;
	} * marks;
	uint32_t clock, loops;
	size_t steps_left;
	struct flow_nodes path, body;
};

/* Adds to the body the predecessors of @p at that are descendants of @p head, which is about to be left. */
static void add_to_body(struct loop_search *search, uint32_t head, uint32_t at)
{
	const struct flow_node *node = &search->graph->nodes.items[at];
	for (uint32_t i = 0; i < node->previous_count; i++) {
		uint32_t previous = search->graph->previous[node->first_previous + i];
		struct search_mark *mark = &search->marks[previous];
		if (mark->entered >= search->marks[head].entered && mark->loop != search->loops) {
			mark->loop = search->loops;
			vec_push(&search->body, previous);
		}
	}
}

/* The descendants of @p head that lead back to it; none if it is not the head of a loop. */
static void find_body(struct loop_search *search, uint32_t head)
{
	search->loops++;
	search->body.count = 0;
	add_to_body(search, head, head);
	for (size_t i = 0; i < search->body.count; i++)
		add_to_body(search, head, search->body.items[i]);
	search->steps_left -= MIN(search->steps_left, search->body.count);
}

static void enter(struct loop_search *search, uint32_t node)
{
	if (node != NO_NODE && !search->marks[node].entered) {
		search->marks[node].entered = ++search->clock;
		vec_push(&search->path, node);
	}
}

void flow_graph_visit_loops(const struct flow_graph *graph,
			    void (*visit)(void *context, const struct flow_nodes *body), void *context)
{
	AUTO_FREE struct search_mark *marks = xcalloc(graph->nodes.count, sizeof(*marks));
	struct loop_search search = { graph, marks, .steps_left = graph->nodes.count * LOOP_STEPS_PER_NODE };
	// There may be several entries, and a jump through a table leads to no node.
	for (uint32_t entry = 0; entry < graph->nodes.count; entry++) {
		if (graph->nodes.items[entry].flow != FLOW_NOP || !entry)
			enter(&search, entry);
		while (search.path.count && search.steps_left) {
			uint32_t at = *vec_last(&search.path);
			if (marks[at].ways_taken < 2) {
				enter(&search, graph->nodes.items[at].next[marks[at].ways_taken++]);
				continue;
			}
			search.path.count--;
			find_body(&search, at);
			if (search.body.count)
				visit(context, &search.body);
		}
	}
	vec_free(&search.path);
	vec_free(&search.body);
}
