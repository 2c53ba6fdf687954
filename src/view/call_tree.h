/* Stacks folded into a tree of functions, towards the callees or towards the callers. */
#pragma once

#include "profile/lookup.h"
#include "view/page.h"

struct call_tree_options {
	bool callers; // Children are callers, and the default roots are the leaves of the stacks.
	const struct function_list *roots; // NULL for whole stacks.
	double min_percent; // Nodes with less of the hottest root, or else of all samples, are left out.
	bool folds_recursion;
};

/** Like a stack trace, a row has the lines that its function is at, and not its first. */
void call_tree_report(const struct tally *tally, const struct call_tree_options *options, struct page *page);

/** Adds "tree" to the open object: the nodes in preorder, each with its depth. */
void call_tree_report_json(const struct tally *tally, const struct call_tree_options *options,
			   struct json *json);
