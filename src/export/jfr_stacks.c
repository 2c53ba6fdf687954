#include "export/jfr_stacks.h"

#include "base/text.h"
#include "format/java_descriptor.h"
#include "profile/namesakes.h"

#define OTHER_DESCRIPTOR "()" JAVA_UNKNOWN_TYPE // Of a function that is not Java's.

struct jfr_function {
	uint32_t id; // 0 until it has one.
	bool is_java;
};

/* A recording does not name a function's runtime, and a lambda has no file. */
static bool is_java(const struct profile_function *function, const struct tier *tier)
{
	static const char *const tiers[] = { "interpreter", "C1", "C2", "Graal", "native wrapper", NULL };

	return function->kind == NAME_FUNCTION && *function->name != '[' && strchr(function->name, '.') &&
	       (text_has_any_prefix(tier->name, tiers) || text_ends_with(function->file, ".java"));
}

/* What stands in for the class of a function that is not Java's. Marks such as [broken] have none. */
static const char *home_of(const struct profile_function *function)
{
	if (function->kind == NAME_KERNEL)
		return "kernel";
	if (function->kind != NAME_FUNCTION)
		return "";
	return path_base(*function->module ? function->module : function->file);
}

static void find_java(struct jfr_stacks *stacks)
{
	const struct profile *profile = stacks->profile;
	vec_for_each(location, &profile->locations) {
		const struct profile_frame *frames = profile_location_frames(profile, location);
		for (uint32_t f = 0; f < location->frame_count; f++) {
			struct jfr_function *own = &stacks->functions[frames[f].function];
			own->is_java = own->is_java || is_java(&profile->functions.items[frames[f].function],
							       &profile->tiers.items[location->tier]);
		}
	}
}

static uint32_t add_symbol(struct jfr_writer *writer, const char *text)
{
	return jfr_add_constant(writer, JFR_SYMBOL, JFR_VALUES({ .text = text }));
}

struct jfr_stacks jfr_stacks_of(const struct profile *profile, struct jfr_writer *writer)
{
	struct jfr_stacks stacks = { profile, writer,
				     xcalloc(profile->functions.count, sizeof(*stacks.functions)),
				     xcalloc(profile->stacks.count, sizeof(*stacks.stack_ids)) };
	find_java(&stacks);
	add_symbol(writer, OTHER_DESCRIPTOR); // Anything but "" must come first: see struct jfr_type.
	return stacks;
}

void jfr_stacks_deinit(struct jfr_stacks *stacks)
{
	free(stacks->functions);
	free(stacks->stack_ids);
	map_deinit(&stacks->class_ids);
	vec_free(&stacks->path);
}

/* @p name is as in a class file, so its package ends at the last slash. */
static uint32_t add_class(struct jfr_writer *writer, const char *name)
{
	const char *element = *name == '[' ? name + strspn(name, "[") + 1 : name,
		   *slash = strrchr(element, '/');
	AUTO_FREE char *package = xstrndup(element, slash ? (size_t)(slash - element) : 0);
	uint32_t package_id =
		jfr_add_constant(writer, JFR_PACKAGE, JFR_VALUES({ add_symbol(writer, package) }));
	return jfr_add_constant(writer, JFR_CLASS,
				JFR_VALUES({ 0 }, { add_symbol(writer, name) }, { package_id }));
}

/* Tools take a name that begins with a bracket for an array's descriptor, and fail if it is none. */
static char *spell_plain_class(const char *name)
{
	return xasprintf("%s%s", *name == '[' ? " " : "", name);
}

static uint32_t add_java_class(struct jfr_writer *writer, const char *name)
{
	// The lock of a static method is "Foo.class", which is not in a package Foo.
	AUTO_FREE char *spelled = spell_plain_class(name);
	const char *end = strchr(spelled, '\0') - (text_ends_with(name, ".class") ? strlen(".class") : 0);
	for (char *c = spelled; c < end; c++) {
		if (*c == '.')
			*c = '/';
	}
	return add_class(writer, spelled);
}

uint32_t jfr_class_id(struct jfr_stacks *stacks, const char *name)
{
	struct map_entry *known = map_insert(&stacks->class_ids, (uintptr_t)name);
	if (known->value)
		return (uint32_t)known->value;
	AUTO_BUFFER array = { 0 };
	if (text_ends_with(name, "[]") && java_put_type(&array, name))
		known->value = add_class(stacks->writer, buffer_text(&array));
	else
		known->value = add_java_class(stacks->writer, *name ? name : "[unknown]");
	return (uint32_t)known->value;
}

static uint32_t add_method(struct jfr_writer *writer, uint32_t class, const char *name,
			   const char *descriptor)
{
	uint32_t name_id = add_symbol(writer, name), descriptor_id = add_symbol(writer, descriptor);
	return jfr_add_constant(writer, JFR_METHOD, JFR_VALUES({ class }, { name_id }, { descriptor_id }));
}

static uint32_t add_java_method(struct jfr_writer *writer, const struct profile_function *function)
{
	const char *name = strrchr(function->name, '.') + 1;
	AUTO_FREE char *class = xstrndup(function->name, (size_t)(name - 1 - function->name));
	AUTO_FREE char *descriptor = java_method_descriptor(class, name, function->signature);
	return add_method(writer, add_java_class(writer, class), name, descriptor);
}

/* Tools add up methods by name, so namesakes and each [inlined] get what tells them apart. */
static uint32_t add_other_function(struct jfr_writer *writer, const struct profile_function *function)
{
	AUTO_FREE char *name =
		function->kind == NAME_INLINED ? function_full_name(function) : xstrdup(function->label);
	AUTO_FREE char *class = spell_plain_class(home_of(function));
	return add_method(writer, add_class(writer, class), name, OTHER_DESCRIPTOR);
}

uint32_t jfr_method_id(struct jfr_stacks *stacks, uint32_t function)
{
	if (function == PROFILE_NONE)
		return 0;
	const struct profile_function *named = &stacks->profile->functions.items[function];
	struct jfr_function *own = &stacks->functions[function];
	if (!own->id)
		own->id = own->is_java ? add_java_method(stacks->writer, named)
				       : add_other_function(stacks->writer, named);
	return own->id;
}

static enum jfr_frame_type frame_type(const struct jfr_stacks *stacks, const struct path_step *step)
{
	const struct profile *profile = stacks->profile;
	switch (profile->tiers.items[profile->locations.items[step->location].tier].kind) {
	case CODE_UNKNOWN:
		return JFR_UNKNOWN_FRAME;
	case CODE_NATIVE:
		return JFR_NATIVE;
	case CODE_KERNEL:
		return JFR_KERNEL;
	case CODE_INTERPRETED:
		return JFR_INTERPRETED;
	case CODE_STUB:
		return stacks->functions[step->function].is_java ? JFR_COMPILED : JFR_NATIVE;
	default:
		return step->inlined ? JFR_INLINED : JFR_COMPILED;
	}
}

static uint32_t add_stack(struct jfr_stacks *stacks, uint32_t stack)
{
	const struct profile *profile = stacks->profile;
	struct call_path *path = &stacks->path;
	call_path_of_stack(profile, stack, path);
	// What was allocated or waited for is a field of the event, and tools take the leaf for the site.
	if (path->count > 1 && stack_object(profile, stack) != PROFILE_NONE)
		path->count--;

	enum name_kind root = profile->functions.items[path->items[0].function].kind;
	AUTO_BUFFER trace = { 0 };
	buffer_u8(&trace, name_is_gap(root));
	jfr_put_number(&trace, path->count);
	for (size_t i = path->count; i-- > 0;) {
		const struct path_step *step = &path->items[i];
		jfr_put_number(&trace, jfr_method_id(stacks, step->function));
		jfr_put_number(&trace, jfr_line(step->line));
		jfr_put_number(&trace, JFR_UNKNOWN_INT); // A recording has no bytecode indexes.
		jfr_put_number(&trace, frame_type(stacks, step));
	}
	return jfr_add_encoded_constant(stacks->writer, JFR_STACK_TRACE, &trace);
}

uint32_t jfr_stack_id(struct jfr_stacks *stacks, uint32_t stack)
{
	if (stack == PROFILE_NONE)
		return 0;
	if (!stacks->stack_ids[stack])
		stacks->stack_ids[stack] = add_stack(stacks, stack);
	return stacks->stack_ids[stack];
}
