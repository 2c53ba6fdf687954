/*
 * A profile as Pyroscope and Parca file it: pprofs under sets of labels. Each set is a series that the store
 * indexes, so there is one for each program, and none for a pid or a thread.
 */
#pragma once

#include "base/buffer.h"
#include "base/label.h"
#include "profile/profile.h"

struct series {
	struct labels labels; // By name. Their strings live as long as the profile and the user's labels.
	VEC(struct buffer) pprofs; // Gzipped; for stretches of time that follow one another.
};

struct series_list {
	struct series *items;
	size_t count, capacity;
};

/** @p profile is of one recording, and has samples that add up. Its events get names that the stores take. */
struct error *series_split(struct profile *profile, const struct labels *labels, struct series_list *list);
void series_list_deinit(struct series_list *list);

#define AUTO_SERIES_LIST CLEANUP(series_list_deinit) struct series_list
