/*
 * A tree that grows by nodes, each with a value, for those that have millions. It grows by whole branches, so
 * most nodes hang from the one before, and take a single bit to say so. All zeroes is an empty one.
 */
#pragma once

#include "base/packed.h"

enum { BRANCH_MARK_BITS = 64 };

struct branch_marks {
	uint64_t starts; // A bit for each node that starts a branch.
	size_t earlier; // How many branches there are before these nodes.
};

struct packed_tree {
	size_t count;
	struct packed_table values; // By node.
	struct packed_table distances; // By branch.
	VEC(struct branch_marks) marks;
};

void packed_tree_deinit(struct packed_tree *tree);

/** @param distance How many nodes back its parent is, or 0 if it has none. */
void packed_tree_push(struct packed_tree *tree, uint64_t distance, uint64_t value);

static ALWAYS_INLINE size_t packed_tree_branch(const struct packed_tree *tree, size_t node)
{
	const struct branch_marks *marks = &tree->marks.items[node / BRANCH_MARK_BITS];
	uint64_t up_to_node = marks->starts << (BRANCH_MARK_BITS - 1 - node % BRANCH_MARK_BITS);
	return marks->earlier + (size_t)__builtin_popcountll(up_to_node) - 1;
}

static ALWAYS_INLINE uint64_t packed_tree_distance(const struct packed_tree *tree, size_t node)
{
	bool starts_branch = tree->marks.items[node / BRANCH_MARK_BITS].starts >> node % BRANCH_MARK_BITS & 1;
	return starts_branch ? packed_get(&tree->distances, packed_tree_branch(tree, node), 0) : 1;
}

static ALWAYS_INLINE uint64_t packed_tree_value(const struct packed_tree *tree, size_t node)
{
	return packed_get(&tree->values, node, 0);
}
