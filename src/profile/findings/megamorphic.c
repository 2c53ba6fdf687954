/* Calls with many targets, and accesses with many shapes. Their stubs show them even with no marker. */
#include "profile/findings/analysis.h"
#include "profile/findings/ranking.h"

/* For one line, and for all smaller ones together. */
static const double LEAST_SHARE = 0.03, LEAST_SHARE_OF_REST = 0.05;

#define CALL_ADVICE \
	"HotSpot inlines a call only if it has one or two targets, or one that takes nine calls in ten. " \
	"Give each kind of object a loop or a call of its own, or test for the most common class first."
#define PROPERTY_ADVICE \
	"V8 remembers up to four shapes for each access. Create these objects with the same properties in " \
	"the same order, or give each kind a function of its own. If the key varies, use a Map."

struct lookups {
	struct analysis *analysis;
	struct map markers; // By the key of a site's frame. It is NULL where only a stub was seen.
	struct ranking sites;
};

/* What a stack loses at a site. */
struct lookup_cost {
	uint32_t site_stack; // Its leaf is the site.
	double ns;
	bool is_call;
};

static uint64_t site_key(const struct analysis *analysis, uint32_t stack)
{
	return frame_key(analysis_managed_frame(analysis, stack));
}

/* C1 gives up on a call at its second target, so only the top tier counts. */
static bool is_lookup(const struct analysis *analysis, uint32_t stack)
{
	const struct stack_traits *traits = &analysis->traits[stack];
	return traits->work == WORK_DISPATCH
		       ? analysis_managed_tier(analysis, stack) == CODE_OPTIMIZED
		       : traits->work == WORK_MEGAMORPHIC && analysis->managed[stack] != PROFILE_NONE;
}

static void collect_sites(struct lookups *lookups)
{
	const struct analysis *analysis = lookups->analysis;
	vec_for_each(marker, &analysis->profile->markers) {
		if (!marker_is(marker, MARKER_MEGAMORPHIC) || marker->stack == PROFILE_NONE)
			continue;
		struct map_entry *entry =
			map_insert(&lookups->markers, frame_key(marker_frame(analysis->profile, marker)));
		entry->pointer = entry->pointer ?: (void *)marker;
	}
	vec_for_each(time, &analysis->times) {
		if (is_lookup(analysis, time->stack))
			map_insert(&lookups->markers, site_key(analysis, time->stack));
	}
}

static struct lookup_cost cost_of(const struct lookups *lookups, const struct stack_time *time)
{
	const struct analysis *analysis = lookups->analysis;
	const struct stack_traits *traits = &analysis->traits[time->stack];
	if (is_lookup(analysis, time->stack) || (traits->work == WORK_INLINE_CACHE &&
						 map_get(&lookups->markers, site_key(analysis, time->stack))))
		return (struct lookup_cost){ analysis->managed[time->stack], time->ns,
					     traits->work == WORK_DISPATCH };

	// The targets could have been inlined, and a jump that was predicted wrongly ends in them.
	uint32_t caller = profile_stack_at(analysis->profile, time->stack).caller;
	double ns = analysis_call_ns(analysis, time);
	if (ns > 0 && analysis->processes[time->process].runtime == RUNTIME_HOTSPOT &&
	    analysis_managed_tier(analysis, caller) == CODE_OPTIMIZED &&
	    map_find(&lookups->markers, site_key(analysis, caller)))
		return (struct lookup_cost){ caller, ns, true };
	return (struct lookup_cost){ PROFILE_NONE };
}

struct site {
	struct profile_frame frame, own;
	const char *reason, *property;
	bool is_call;
	double stub_ns;
	size_t targets; // Those that were sampled.
};

static struct site describe_site(const struct lookups *lookups, uint64_t key)
{
	const struct analysis *analysis = lookups->analysis;
	const struct profile *profile = analysis->profile;
	const struct profile_marker *marker = map_get(&lookups->markers, key);
	struct site site = { frame_of_key(key),
			     .reason = marker ? marker_label(profile, marker, LABEL_REASON) : "",
			     .property = marker ? marker_label(profile, marker, LABEL_PROPERTY) : "" };
	AUTO_RANKING owners = { 0 }, targets = { 0 };
	vec_for_each(time, &analysis->times) {
		struct lookup_cost cost = cost_of(lookups, time);
		if (cost.site_stack == PROFILE_NONE || site_key(analysis, cost.site_stack) != key)
			continue;
		site.is_call |= cost.is_call;
		ranking_add(&owners, frame_key(analysis_own_frame(analysis, site.frame, cost.site_stack)),
			    cost.ns);
		if (analysis->traits[time->stack].work)
			site.stub_ns += cost.ns;
		else
			ranking_add(&targets, analysis_leaf_code(analysis, time->stack), cost.ns);
	}
	ranking_sort(&owners);
	site.own = owners.entries.count ? frame_of_key(owners.entries.items[0].key) : site.frame;
	site.targets = targets.entries.count;
	return site;
}

static struct finding *add_finding(struct analysis *analysis, const struct site *site, double ns)
{
	struct finding *finding = analysis_add(analysis, MARKER_MEGAMORPHIC, site->own, ns);
	finding->reason = *site->reason ? site->reason : site->is_call ? "virtual call" : "property access";
	finding->advice = site->is_call ? CALL_ADVICE : PROPERTY_ADVICE;
	return finding;
}

static void add_site(const struct lookups *lookups, const struct ranked *entry)
{
	struct analysis *analysis = lookups->analysis;
	struct site site = describe_site(lookups, entry->key);
	struct finding *finding = add_finding(analysis, &site, entry->amount);
	const char *function = analysis_name(analysis, site.frame.function);
	finding->summary = analysis_text(analysis,
					 site.is_call ? "A call%s%s in %s has too many targets to be inlined"
						      : "An access%s%s in %s sees too many shapes or keys",
					 *site.property ? " to " : "", site.property, function);
	if (site.stub_ns > 0)
		finding_add_evidence(finding, "Looking up the %s takes %.1f%% of the CPU time.",
				     site.is_call ? "target" : "property",
				     percent_of(site.stub_ns, analysis->cpu_ns));
	if (site.targets)
		finding_add_evidence(finding,
				     "Entering and leaving the targets takes about %.1f%% of the CPU time.",
				     percent_of(entry->amount - site.stub_ns, analysis->cpu_ns));
	if (site.targets > 2)
		finding_add_evidence(finding, "%zu of them were sampled.", site.targets);
	if (site.own.function != site.frame.function)
		finding_add_place(finding, site.frame, "the %s", site.is_call ? "call" : "access");
}

static void add_rest(const struct lookups *lookups, size_t first, double ns)
{
	struct analysis *analysis = lookups->analysis;
	const struct ranked *entries = &lookups->sites.entries.items[first];
	size_t count = lookups->sites.entries.count - first;
	struct site top = describe_site(lookups, entries[0].key);
	struct finding *finding = add_finding(analysis, &top, ns);
	finding->summary = analysis_text(
		analysis, "%s at %zu %slines %s", top.is_call ? "Calls" : "Property accesses", count,
		first ? "other " : "",
		top.is_call ? "have too many targets to be inlined" : "see too many shapes or keys");
	finding_add_evidence(finding,
			     "No single one takes much, so look for the types that they have in common.");
	for (size_t i = 0; i < MIN(count, FINDING_MAX_PLACES); i++) {
		struct site site = describe_site(lookups, entries[i].key);
		finding_add_place(finding, site.own, "%.1f%%%s%s",
				  100 * analysis_share(analysis, entries[i].amount),
				  *site.property ? ", " : "", site.property);
	}
}

void find_megamorphic(struct analysis *analysis)
{
	struct lookups lookups = { analysis };
	collect_sites(&lookups);
	vec_for_each(time, &analysis->times) {
		struct lookup_cost cost = cost_of(&lookups, time);
		if (cost.site_stack != PROFILE_NONE &&
		    analysis_managed_frame(analysis, cost.site_stack).function != PROFILE_NONE)
			ranking_add(&lookups.sites, site_key(analysis, cost.site_stack), cost.ns);
	}
	ranking_sort(&lookups.sites);

	const struct ranked *entries = lookups.sites.entries.items;
	size_t next = 0, count = lookups.sites.entries.count;
	double rest_ns = lookups.sites.total;
	for (; next < count && analysis_matters(analysis, entries[next].amount, LEAST_SHARE); next++) {
		add_site(&lookups, &entries[next]);
		rest_ns -= entries[next].amount;
	}
	if (next < count && analysis_matters(analysis, rest_ns, LEAST_SHARE_OF_REST))
		add_rest(&lookups, next, rest_ns);
	map_deinit(&lookups.markers);
	ranking_deinit(&lookups.sites);
}
