#include "view/layout.h"

enum {
	// A sample lands just after the instruction that took the time, so more of what precedes it is shown.
	ROWS_BEFORE = 4,
	ROWS_AFTER = 2,
	LEAST_FOLD = 6,
	SHORT_LISTING = 60, // Shown whole.
	SHORT_LOOP = 80, // Likewise, if it holds the following share.
	HOT_LOOP_PERCENT = 10,
	MAX_LOOPS = 1000,
};

static void show(struct layout *layout, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		layout->shown[i] = true;
}

static bool reaches(uint64_t part, uint64_t whole, double percent)
{
	return part && 100 * (double)part >= percent * (double)whole;
}

static int compare_lengths(const void *left, const void *right)
{
	const struct layout_loop *a = left, *b = right;
	return COMPARE(a->last_row - a->first_row, b->last_row - b->first_row)
		       ?: COMPARE(a->first_row, b->first_row);
}

/* Those with a hot instruction. Several ways back to one head make a single loop, up to the last of them. */
static void find_loops(struct layout *layout, const struct listing *listing, const bool *hot)
{
	AUTO_FREE bool *is_head = xcalloc(listing->rows.count, sizeof(*is_head));
	for (uint32_t last = (uint32_t)listing->rows.count; last-- > 0 && layout->loops.count < MAX_LOOPS;) {
		struct layout_loop loop = { listing->rows.items[last].target_row, last };
		if (!listing_closes_loop(listing, last) || is_head[loop.first_row])
			continue;
		bool is_hot = false;
		for (uint32_t i = loop.first_row; i <= last; i++) {
			loop.self += layout->covered[i] ? listing->rows.items[i].self : 0;
			is_hot |= hot[i];
		}
		is_head[loop.first_row] = true;
		if (is_hot)
			vec_push(&layout->loops, loop);
	}
	vec_sort(&layout->loops, compare_lengths);
}

/* Inner loops come first, and each takes the lane outside all that it overlaps. */
static void assign_lanes(struct layout *layout)
{
	size_t kept = 0;
	vec_for_each(loop, &layout->loops) {
		for (const struct layout_loop *inner = layout->loops.items;
		     inner < layout->loops.items + kept; inner++) {
			if (inner->first_row <= loop->last_row && loop->first_row <= inner->last_row)
				loop->lane = MAX(loop->lane, inner->lane + 1);
		}
		if (loop->lane < LAYOUT_MAX_LANES) {
			layout->lanes = MAX(layout->lanes, loop->lane + 1);
			layout->loops.items[kept++] = *loop;
		}
	}
	layout->loops.count = kept;
}

static void unfold_short_gaps(struct layout *layout, size_t count)
{
	for (size_t first = 0, end; first < count; first = end + 1) {
		for (end = first; end < count && !layout->shown[end];)
			end++;
		if (end - first < LEAST_FOLD)
			show(layout, first, end);
	}
}

struct layout layout_of(const struct listing *listing, const struct annotation *annotation,
			const struct annotation_version *version, double min_percent)
{
	size_t count = listing->rows.count, covered_count = 0;
	struct layout layout = { xcalloc(count, sizeof(bool)), xcalloc(count, sizeof(bool)) };
	uint64_t hottest = 0;
	for (size_t i = 0; i < count; i++) {
		layout.covered[i] = annotation_covers(annotation, listing->code, listing->rows.items[i].site);
		covered_count += layout.covered[i];
		hottest = MAX(hottest, layout.covered[i] ? listing->rows.items[i].self : 0);
	}

	AUTO_FREE bool *hot = xcalloc(count, sizeof(*hot));
	for (size_t i = 0; i < count; i++) {
		const struct listing_row *row = &listing->rows.items[i];
		hot[i] = layout.covered[i] && (reaches(row->self, version->own, min_percent) ||
					       (hottest && row->self == hottest) ||
					       reaches(row->callees, version->cost.total, min_percent));
		if (hot[i])
			show(&layout, i - MIN(i, ROWS_BEFORE), MIN(i + 1 + ROWS_AFTER, count));
		if (min_percent == 0 || (layout.covered[i] && covered_count <= SHORT_LISTING))
			layout.shown[i] = true;
	}

	find_loops(&layout, listing, hot);
	assign_lanes(&layout);
	vec_for_each(loop, &layout.loops) {
		if (loop->last_row - loop->first_row < SHORT_LOOP &&
		    reaches(loop->self, version->own, HOT_LOOP_PERCENT))
			show(&layout, loop->first_row, loop->last_row);
		layout.shown[loop->first_row] = layout.shown[loop->last_row] = true;
	}
	unfold_short_gaps(&layout, count);
	return layout;
}

void layout_deinit(struct layout *layout)
{
	free(layout->covered);
	free(layout->shown);
	vec_free(&layout->loops);
}
