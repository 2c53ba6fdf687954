#include "base/packed_tree.h"

void packed_tree_deinit(struct packed_tree *tree)
{
	packed_deinit(&tree->values);
	packed_deinit(&tree->distances);
	vec_free(&tree->marks);
	tree->count = 0;
}

void packed_tree_push(struct packed_tree *tree, uint64_t distance, uint64_t value)
{
	size_t bit = tree->count++ % BRANCH_MARK_BITS;
	if (!bit)
		vec_push(&tree->marks, (struct branch_marks){ .earlier = tree->distances.count });
	if (distance != 1) {
		vec_last(&tree->marks)->starts |= UINT64_C(1) << bit;
		packed_push(&tree->distances, distance);
	}
	packed_push(&tree->values, value);
}
