#include "view/threads.h"

#include "profile/idle.h"
#include "profile/sites.h"
#include "view/report.h"

enum { MAX_THREAD_ROWS = 5, MAX_NAME_WIDTH = 32 };

/* The samples of one thread that are idle, or those that are not. */
struct thread_sum {
	uint32_t thread;
	uint64_t value, running;
	uint64_t whole; // With the others.
	struct profile_frame site; // The one with the most.
	uint64_t at_site;
};

struct thread_sums {
	struct thread_sum *items;
	size_t count, capacity;
};

static int largest_first(const void *left, const void *right)
{
	const struct thread_sum *a = left, *b = right;
	return COMPARE(b->value, a->value) ?: COMPARE(b->running, a->running) ?: COMPARE(a->thread, b->thread);
}

/* Largest first. */
static struct thread_sums add_up(const struct own_code *own, bool idle)
{
	const struct profile *profile = own->tally->profile;
	AUTO_PACKED sites = sites_of_stacks(profile, SITE_IN_APPLICATION);
	AUTO_FREE uint32_t *first = threads_find_first(profile);
	CLEANUP(map_deinit) struct map at_sites = { 0 };
	struct thread_sums sums = { 0 };
	vec_extend_to(&sums, profile->threads.count);
	samples_for_each(sample, &profile->samples) {
		uint64_t value = measure_value(&own->tally->measure, sample);
		struct thread_sum *sum = &sums.items[first[sample->thread]];
		sum->thread = first[sample->thread];
		sum->whole += value;
		if (sample->is_idle != idle)
			continue;
		sum->value += value;
		sum->running += profile_sample_waits(profile, sample) ? 0 : value;
		uint64_t at_site =
			map_insert(&at_sites, map_pair(sum->thread, site_at(&sites, sample->stack).function))
				->value += value;
		if (at_site > sum->at_site) {
			sum->site = site_at(&sites, sample->stack);
			sum->at_site = at_site;
		}
	}
	vec_sort(&sums, largest_first);
	sums.count = vec_partition_point(&sums, sum, sum->value);
	return sums;
}

static const char *name_of(const struct own_code *own, const struct thread_sum *sum)
{
	return own->tally->profile->threads.items[sum->thread].name;
}

static void put_thread(const struct own_code *own, const struct thread_sum *sum, int width, struct page *page)
{
	const struct tally *tally = own->tally;
	page_share(page, sum->value, own_code_total(own), true);
	page_put(page, STYLE_PLAIN, " %9s", measure_format(&tally->measure, sum->value).text);
	page_share(page, sum->value, sum->whole, false);
	page_share(page, sum->running, sum->whole, false);
	page_put(page, STYLE_PLAIN, " %8d  %-*s  ", tally->profile->threads.items[sum->thread].tid, width,
		 name_of(own, sum));
	page_function(page, &tally->profile->functions.items[sum->site.function]);
	page_end_line_of(page, sum->site.function);
}

void threads_report_active(const struct own_code *own, size_t limit, struct page *page)
{
	if (!own->is_wall_time || !own->tally->measure.total)
		return;
	const struct measure *measure = &own->tally->measure;
	AUTO_FREE struct thread_sums sums = add_up(own, false);
	if (!sums.count) {
		page_line(page, STYLE_WARM, "No thread did anything but wait.");
		page_end_line(page);
		return;
	}
	size_t shown = limited(sums.count, MIN(limit, MAX_THREAD_ROWS));
	int width = (int)strlen("thread");
	for (size_t i = 0; i < shown; i++)
		width = MAX(width, (int)strnlen(name_of(own, &sums.items[i]), MAX_NAME_WIDTH));

	if (own->idle)
		page_line(page, STYLE_PLAIN, "Of the %s that are not idle:",
			  measure_format_with_unit(measure, own_code_total(own)).text);
	page_line(page, STYLE_TITLE, "%8s %9s%8s%8s %8s  %-*s  mostly in", "share", measure_title(measure),
		  "active", "running", "id", width, "thread");
	uint64_t rest = own_code_total(own);
	for (size_t i = 0; i < shown; i++) {
		put_thread(own, &sums.items[i], width, page);
		rest -= sums.items[i].value;
	}
	if (rest) {
		page_share(page, rest, own_code_total(own), false);
		page_put(page, STYLE_PLAIN, " %9s%27s", measure_format(measure, rest).text, "");
		page_line(page, STYLE_FAINT, "in %zu more", sums.count - shown);
	}
	page_end_line(page);
}

struct idle_place {
	const struct thread_sum *first;
	size_t threads;
	bool is_in_application;
};

static int most_telling_first(const void *left, const void *right)
{
	const struct idle_place *a = left, *b = right;
	return COMPARE(b->is_in_application, a->is_in_application) ?: COMPARE(b->threads, a->threads) ?: COMPARE(a->first, b->first);
}

/* A thread that is stuck looks just like one that has nothing to do, so the user must see where they are. */
void threads_report_idle(const struct own_code *own, size_t limit, struct page *page)
{
	if (!own->idle)
		return;
	const struct profile *profile = own->tally->profile;
	AUTO_FREE struct thread_sums sums = add_up(own, true);
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	AUTO_VEC(struct idle_place) places = { 0 };
	vec_for_each(sum, &sums) {
		uint32_t id = intern(&ids, &sum->site, sizeof(sum->site), NULL);
		if (id >= places.count)
			vec_push(&places,
				 (struct idle_place){ sum, 0,
						      profile->functions.items[sum->site.function].origin ==
							      ORIGIN_APPLICATION });
		places.items[id].threads++;
	}
	vec_sort(&places, most_telling_first);

	size_t shown = limited(places.count, MIN(limit, MAX_THREAD_ROWS));
	page_line(page, STYLE_TITLE, "%8s  idle or stuck in", "threads");
	for (size_t i = 0; i < shown; i++) {
		const struct idle_place *place = &places.items[i];
		page_put(page, STYLE_PLAIN, "%8zu  ", place->threads);
		page_frame(page, profile, place->first->site);
		page_put(page, STYLE_SOURCE, "  %s%s", name_of(own, place->first),
			 place->threads > 1 ? ", ..." : "");
		page_end_line_of(page, place->first->site.function);
	}
	if (shown < places.count)
		page_line(page, STYLE_FAINT, "%10sand %zu more places", "", places.count - shown);
	page_end_line(page);
	page_line(page, STYLE_PLAIN, "Of all %s (--no-idle leaves the idle ones out):",
		  measure_format_with_unit(&own->tally->measure, own->tally->measure.total).text);
}

void threads_report_json(const struct own_code *own, size_t limit, struct json *json)
{
	if (!own->is_wall_time)
		return;
	AUTO_FREE struct thread_sums sums = add_up(own, false);
	json_begin_array(json, "active_threads");
	for (size_t i = 0; i < limited(sums.count, limit); i++) {
		const struct thread_sum *sum = &sums.items[i];
		json_begin_object(json, NULL);
		json_int(json, "tid", own->tally->profile->threads.items[sum->thread].tid);
		json_string(json, "name", name_of(own, sum));
		json_uint(json, "total", sum->whole);
		json_uint(json, "active", sum->value);
		json_uint(json, "running", sum->running);
		json_end_object(json);
	}
	json_end_array(json);
}
