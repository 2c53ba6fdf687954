#include "profile/namesakes.h"

#include "base/buffer.h"
#include "base/text.h"
#include "code/script.h"
#include "profile/short_paths.h"

char *function_full_name(const struct profile_function *function)
{
	return xasprintf("%s%s%s", function->name, *function->signature ? " " : "", function->signature);
}

int function_bare_length(const struct profile_function *function)
{
	AUTO_FREE char *file = xasprintf(" %s", path_base(function->file));
	AUTO_FREE char *line = xasprintf("%s:%u", file, function->line);
	const char *place = text_ends_with(function->name, line) ? line : file;
	return (int)(strlen(function->name) -
		     (*function->file && text_ends_with(function->name, place) ? strlen(place) : 0));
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

/* Each is of the functions that agree in one more thing than the one before. */
struct namesakes {
	struct name_groups by_name, by_signature, by_path, by_line;
};

static void namesakes_deinit(struct namesakes *namesakes)
{
	groups_deinit(&namesakes->by_name);
	groups_deinit(&namesakes->by_signature);
	groups_deinit(&namesakes->by_path);
	groups_deinit(&namesakes->by_line);
}

/* What it takes, beyond the signature, to tell a function from its namesakes. */
enum needed_place { NEEDS_NOTHING, NEEDS_PATH, NEEDS_LINE, NEEDS_COLUMN };

/* A profile's equal strings have one address. */
static enum needed_place join_namesakes(struct namesakes *all, struct profile_function *function)
{
	uintptr_t key[] = { (uintptr_t)function->name, (uintptr_t)function->signature,
			    (uintptr_t)function_path(function), function->line, function->column };
	function->has_overloads = join(&all->by_name, key, 1 * sizeof(*key), key[1]);
	bool paths_differ = join(&all->by_signature, key, 2 * sizeof(*key), key[2]);
	bool lines_differ = join(&all->by_path, key, 3 * sizeof(*key), key[3]);
	function->shares_line = join(&all->by_line, key, 4 * sizeof(*key), key[4]) && function->column;
	if (function->shares_line)
		return NEEDS_COLUMN;
	if (lines_differ && function->line)
		return NEEDS_LINE;
	return paths_differ && *function->short_path ? NEEDS_PATH : NEEDS_NOTHING;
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

static char *export_name_of(const struct profile_function *function)
{
	if (function->shares_line)
		return name_with_column(function);
	return function->has_overloads ? function_full_name(function) : xstrdup(function->name);
}

static char *label_of(const struct profile_function *function, enum needed_place needed)
{
	if (!needed || (needed == NEEDS_COLUMN && function->short_path == path_base(function_path(function))))
		return export_name_of(function);
	int length = function_bare_length(function);
	struct buffer label = { 0 };
	buffer_printf(&label, "%.*s ", length, function->name);
	if (function->has_overloads && *function->signature)
		buffer_printf(&label, "%s ", function->signature);
	buffer_puts(&label, function->short_path);
	if (needed >= NEEDS_LINE || strchr(function->name + length, ':'))
		buffer_printf(&label, "%s%u", *function->short_path ? ":" : "line ", function->line);
	if (needed == NEEDS_COLUMN)
		buffer_printf(&label, ":%u", function->column);
	return buffer_text(&label);
}

void namesakes_label(struct profile *profile)
{
	short_paths_assign(profile);
	CLEANUP(namesakes_deinit) struct namesakes namesakes = { 0 };
	vec_for_each(function, &profile->functions)
		join_namesakes(&namesakes, function);
	vec_for_each(function, &profile->functions) {
		enum needed_place needed = join_namesakes(&namesakes, function); // Now the groups are whole.
		// In a graph, the caller of a mark is right below it.
		if ((!needed && !function->has_overloads) || function->kind == NAME_INLINED)
			continue;
		AUTO_FREE char *label = label_of(function, needed), *export_name = export_name_of(function);
		function->label = profile_string(profile, label);
		function->export_name = profile_string(profile, export_name);
	}
}

void namesakes_use_labels(struct profile *profile)
{
	vec_for_each(function, &profile->functions) {
		function->is_named_in_full = true;
		function->export_name = function->label;
		function->short_path = function_path(function);
	}
}

/* After a line or a column, one more number would read as a column. */
static const char *with_line(struct profile *profile, const char *name, uint32_t line)
{
	const char *colon = strrchr(name, ':');
	bool ends_in_number = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
	AUTO_FREE char *text = xasprintf("%s%s%u", name, ends_in_number ? " line " : ":", line);
	return line ? profile_string(profile, text) : name;
}

void function_move_to_line(struct profile *profile, struct profile_function *function, uint32_t line)
{
	function->label = with_line(profile, function->label, line);
	function->export_name = with_line(profile, function->export_name, line);
	function->frame_line = line;
	function->is_one_line = true;
}
