#include "profile/idle.h"

#include "profile/sites.h"

static const double THROUGHOUT = 0.99;

uint32_t *threads_find_first(const struct profile *profile)
{
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	AUTO_VEC(uint32_t) first_of_id = { 0 };
	uint32_t *first = xcalloc(profile->threads.count, sizeof(*first));
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		uintptr_t key[] = { (uintptr_t)profile->threads.items[i].tid,
				    (uintptr_t)profile->threads.items[i].name };
		uint32_t id = intern(&ids, key, sizeof(key), NULL);
		if (id >= first_of_id.count)
			vec_push(&first_of_id, i);
		first[i] = first_of_id.items[id];
	}
	return first;
}

/* A thread that waits is mostly where it was before. */
struct last_place {
	uint32_t stack_plus_one, id;
};

struct idle_search {
	const struct profile *profile;
	struct packed_table sites;
	uint32_t *first_thread;
	double *thread_weights;
	struct last_place *last_places; // By thread.
	bool *has_application; // By process.
	struct intern_table place_ids; // A place is a thread and a site.
	VEC(double) place_weights;
};

static void search_deinit(struct idle_search *search)
{
	packed_deinit(&search->sites);
	free(search->first_thread);
	free(search->thread_weights);
	free(search->last_places);
	free(search->has_application);
	intern_table_deinit(&search->place_ids);
	vec_free(&search->place_weights);
}

static inline double *weight_at_place(struct idle_search *search, const struct profile_sample *sample)
{
	struct last_place *last = &search->last_places[sample->thread];
	if (last->stack_plus_one != sample->stack + 1) {
		struct profile_frame site = site_at(&search->sites, sample->stack);
		uint32_t key[] = { search->first_thread[sample->thread], site.function, site.line };
		*last = (struct last_place){ sample->stack + 1,
					     intern(&search->place_ids, key, sizeof(key), NULL) };
		vec_extend_to(&search->place_weights, last->id + 1);
	}
	return &search->place_weights.items[last->id];
}

static inline bool is_in_application(const struct idle_search *search, const struct profile_sample *sample)
{
	return search->profile->functions.items[site_at(&search->sites, sample->stack).function].origin ==
	       ORIGIN_APPLICATION;
}

static bool is_idle(struct idle_search *search, const struct profile_sample *sample)
{
	const struct profile *profile = search->profile;
	if (profile->streams.items[sample->stream].kind != STREAM_WALL ||
	    !profile_sample_waits(profile, sample))
		return false;
	if (!is_in_application(search, sample) &&
	    search->has_application[profile->threads.items[sample->thread].process])
		return true;
	return *weight_at_place(search, sample) >=
	       THROUGHOUT * search->thread_weights[search->first_thread[sample->thread]];
}

static bool has_wall_time(const struct profile *profile)
{
	vec_for_each(stream, &profile->streams) {
		if (stream->kind == STREAM_WALL)
			return true;
	}
	return false;
}

void samples_mark_idle(struct profile *profile)
{
	if (!has_wall_time(profile))
		return;
	CLEANUP(search_deinit)
	struct idle_search search = {
		.profile = profile,
		.sites = sites_of_stacks(profile, SITE_IN_APPLICATION),
		.first_thread = threads_find_first(profile),
		.thread_weights = xcalloc(profile->threads.count, sizeof(double)),
		.last_places = xcalloc(profile->threads.count, sizeof(struct last_place)),
		.has_application = xcalloc(profile->processes.count, sizeof(bool)),
	};
	samples_for_each(sample, &profile->samples) {
		if (profile->streams.items[sample->stream].kind != STREAM_WALL)
			continue;
		search.thread_weights[search.first_thread[sample->thread]] += (double)sample->weight;
		search.has_application[profile->threads.items[sample->thread].process] |=
			is_in_application(&search, sample);
		if (profile_sample_waits(profile, sample))
			*weight_at_place(&search, sample) += (double)sample->weight;
	}
	AUTO_PACKED flags = { 0 };
	samples_for_each(sample, &profile->samples)
		packed_push(&flags, is_idle(&search, sample));
	packed_swap_column(&profile->samples.rows, COLUMN_IS_IDLE, &flags);
}
