#include "profile/namesakes.h"

#include "base/text.h"
#include "code/script.h"

char *function_full_name(const struct profile_function *function)
{
	return xasprintf("%s%s%s", function->name, *function->signature ? " " : "", function->signature);
}

/* Functions that agree in some key, and whether they also agree in one more value. */
struct name_group {
	uint64_t value;
	bool is_mixed;
};

struct name_groups {
	struct intern_table keys;
	VEC(struct name_group) all;
};

static void groups_deinit(struct name_groups *groups)
{
	intern_table_deinit(&groups->keys);
	vec_free(&groups->all);
}

/* Adds a member, which does no harm a second time. @return Whether its group is mixed so far. */
static bool join(struct name_groups *groups, const void *key, size_t key_size, uint64_t value)
{
	bool added;
	uint32_t id = intern(&groups->keys, key, key_size, &added);
	if (added)
		vec_push(&groups->all, (struct name_group){ value });
	struct name_group *group = &groups->all.items[id];
	return group->is_mixed |= group->value != value;
}

/* A profile's equal strings have one address. */
static void find_namesakes(struct name_groups *by_name, struct name_groups *by_line,
			   struct profile_function *function)
{
	uintptr_t name = (uintptr_t)function->name, signature = (uintptr_t)function->signature;
	uintptr_t line[] = { name, signature, (uintptr_t)function->file, function->line };
	function->has_overloads = join(by_name, &name, sizeof(name), signature);
	function->shares_line = join(by_line, line, sizeof(line), function->column) && function->column;
}

/* A nameless function is called after its line already, and a top level is best left without a column. */
static char *name_with_column(const struct profile_function *function)
{
	if (!javascript_is_anonymous(function->name))
		return xasprintf("%s %s:%u:%u", function->name, path_base(function->file), function->line,
				 function->column);
	return function->line == 1 && function->column == 1
		       ? xstrdup(function->name)
		       : xasprintf("%s:%u", function->name, function->column);
}

void namesakes_label(struct profile *profile)
{
	CLEANUP(groups_deinit) struct name_groups by_name = { 0 };
	CLEANUP(groups_deinit) struct name_groups by_line = { 0 };
	vec_for_each(function, &profile->functions)
		find_namesakes(&by_name, &by_line, function);
	vec_for_each(function, &profile->functions) {
		find_namesakes(&by_name, &by_line, function); // Now the groups are whole.
		// In a graph, the caller of a mark is right below it.
		if ((!function->has_overloads && !function->shares_line) || function->kind == NAME_INLINED)
			continue;
		AUTO_FREE char *label =
			function->shares_line ? name_with_column(function) : function_full_name(function);
		function->label = profile_string(profile, label);
	}
}
