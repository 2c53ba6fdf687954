/* The call tree by function, cut down to the nodes that are wide enough to draw. */
#pragma once

#include "export/owner.h"
#include "profile/diff.h"

struct flame_node {
	const char *name; // Lives as long as the tree and its profile.
	uint32_t depth; // The root has 0.
	double left, width; // As fractions of the root.
	uint64_t values[DIFF_SIDES]; // A single profile has only the first.
	uint32_t tier; // The one with most of the value; PROFILE_NONE for the root and for owners.
};

struct flame_options {
	double least_width;
	struct owner_options owners;
	const struct diff *diff; // If the profile is the overlay of one.
};

struct flame_tree {
	VEC(struct flame_node) nodes; // By depth; siblings are in the order of their names.
	struct intern_table owner_names;
};

struct flame_tree flame_tree_of(const struct profile *profile, const struct flame_options *options);
void flame_tree_deinit(struct flame_tree *tree);

#define AUTO_FLAME_TREE CLEANUP(flame_tree_deinit) struct flame_tree
