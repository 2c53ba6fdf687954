/* Folds recursion out of a path, so that a tree has one branch for it and not one for each depth. */
#pragma once

#include "profile/path.h"

/**
 * Of calls that repeat in a row, as in a a a or a b a b, keeps the innermost round and marks it as recursive.
 * No function is lost, and each still calls the next.
 */
void call_path_fold(struct call_path *path);
