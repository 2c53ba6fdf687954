/* The instructions of one compilation, and which can follow which. A node is an index into them. */
#pragma once

#include "arch/insn.h"
#include "code/code.h"

#define NO_NODE UINT32_MAX

struct flow_node {
	uint32_t offset;
	enum insn_flow flow;
	uint32_t next[2]; // Where it falls through to, and where it jumps to; or NO_NODE.
	uint32_t first_previous, previous_count; // In flow_graph.previous.
};

struct flow_graph {
	VEC(struct flow_node) nodes; // By offset.
	uint32_t *previous;
	uint32_t size; // Of the code.
};

/** A call to a trap, as the facts of @p code tell, has no successor. False if there is nothing to decode. */
bool flow_graph_init(struct flow_graph *graph, const struct code *code, unsigned machine);
void flow_graph_deinit(struct flow_graph *graph);

/** The instruction that begins at @p offset, or NO_NODE. */
uint32_t flow_graph_node_at(const struct flow_graph *graph, uint32_t offset);

/** The call that returns to @p offset, or NO_NODE. */
uint32_t flow_graph_call_before(const struct flow_graph *graph, uint32_t offset);

struct flow_nodes {
	uint32_t *items;
	size_t count, capacity;
};

/** Shows @p visit the body of each loop, inner ones first. It gives up on a graph that would take too long.
 */
void flow_graph_visit_loops(const struct flow_graph *graph,
			    void (*visit)(void *context, const struct flow_nodes *body), void *context);
