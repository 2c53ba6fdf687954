#include "runtime/common/name_parser.h"

#include "base/buffer.h"
#include "base/text.h"
#include "code/script.h"
#include "runtime/runtime.h"

struct parsed_name name_parser_stub(const char *name)
{
	AUTO_FREE char *bracketed = xasprintf("[stub %s]", name);
	return (struct parsed_name){ function_create(bracketed, NULL, 0, NULL), { CODE_STUB } };
}

static char *after_any(char *text, const char *const *prefixes)
{
	const char *rest = NULL;
	for (; *prefixes && !rest; prefixes++)
		rest = text_after(text, *prefixes);
	return (char *)rest;
}

/* Cuts ":123" off the end. 0 if there is none. */
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');
	uint64_t number;
	if (!colon || !text_to_u64(colon + 1, &number))
		return 0;
	*colon = '\0';
	return (uint32_t)number;
}

static struct tier v8_tier(char **name)
{
	static const char marks[] = "~^+*";
	static const struct tier tiers[] = { { CODE_INTERPRETED, "Ignition" },
					     { CODE_BASELINE, "Sparkplug" },
					     { CODE_MIDTIER, "Maglev" },
					     { CODE_OPTIMIZED, "TurboFan" } };

	// Node 26 puts an "o" before the mark of code that a running loop switches to.
	*name += text_after(*name, "o+") || text_after(*name, "o*");
	const char *mark = **name ? strchr(marks, **name) : NULL;
	if (!mark)
		return (struct tier){ CODE_GENERATED };
	*name += 1 + ((*name)[1] == '\'');
	return tiers[mark - marks];
}

/* JS:*fib /path/hot.js:1:13, or from Node 18 without the column. */
static struct parsed_name v8(char *text, UNUSED const char *file)
{
	static const char *const functions[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:", NULL
	};
	static const char *const stubs[] = { "Builtin:", "BytecodeHandler:", "Stub:", "Handler:", NULL };

	char *name = after_any(text, stubs);
	if (name)
		return name_parser_stub(name);
	if (text_after(text, "RegExp:") || text_after(text, "RegExp."))
		return (struct parsed_name){ function_create("[regexp]", NULL, 0, NULL), { CODE_STUB } };
	name = after_any(text, functions);
	if (!name || *name == ':')
		return (struct parsed_name){ 0 };

	struct tier tier = v8_tier(&name);
	uint32_t last = cut_number(name), first = last ? cut_number(name) : 0, line = first ?: last;

	// Both the name and the path may hold spaces.
	char *space = line ? strstr(name, " /") ?: strrchr(name, ' ') : NULL;
	if (space)
		*space = '\0';
	return (struct parsed_name){
		javascript_function(name, space ? space + 1 : "", line, first ? last : 0), tier
	};
}

/* py::Class.method:/path/file.py */
static struct parsed_name cpython(char *text, UNUSED const char *file)
{
	char *rest = (char *)text_after(text, "py::");
	if (!rest || !strchr(rest, ':') || strstr(rest, "::"))
		return (struct parsed_name){ 0 };
	const char *name = strsep(&rest, ":");
	return (struct parsed_name){ function_create(name, rest, 0, NULL), { CODE_INTERPRETED } };
}

char *name_parser_java_signature(const char *parameters)
{
	struct buffer text = { 0 };
	for (const char *at = parameters; *at; at++) {
		const char *type =
			at > parameters && strchr("( ", at[-1]) ? text_after(at, "java.lang.") : NULL;
		if (type && *type >= 'A' && *type <= 'Z')
			at = type;
		buffer_u8(&text, *at);
	}
	return buffer_text(&text);
}

/* int pkg.Class.method(int, long) */
static struct parsed_name hotspot(char *text, const char *file)
{
	char *space = strchr(text, ' '), *open = strchr(text, '(');
	if (!space || !open || space > open || !text_ends_with(text, ")") || strchr(text, ':') ||
	    space + 1 + strcspn(space + 1, " (") != open || !memchr(space, '.', (size_t)(open - space)))
		return (struct parsed_name){ 0 };
	AUTO_FREE char *signature = name_parser_java_signature(open);
	*open = '\0';
	return (struct parsed_name){ function_create_with_signature(space + 1, signature, file, 0, NULL),
				     { CODE_GENERATED } };
}

static struct parsed_name plain(char *text, const char *file)
{
	if (!*text)
		return (struct parsed_name){ function_create("[unnamed]", file, 0, NULL), { CODE_UNNAMED } };
	return (struct parsed_name){ function_create(text, file, 0, NULL),
				     { text_after(text, "[stub ") ? CODE_STUB : CODE_GENERATED } };
}

static struct parsed_name unpack(const char *announced_name, const char *file)
{
	AUTO_FREE char *text = xstrndup(announced_name, (size_t)2 * FUNCTION_MAX_TEXT);
	struct parsed_name parsed = v8(text, file);
	if (!parsed.function)
		parsed = cpython(text, file);
	for (const struct runtime_ops *const *ops = runtime_table; *ops && !parsed.function; ops++) {
		if ((*ops)->parse_name)
			parsed = (*ops)->parse_name(text, file);
	}
	if (!parsed.function)
		parsed = hotspot(text, file);
	return parsed.function ? parsed : plain(text, file);
}

struct code *name_parser_make_code(const char *announced_name, const char *file, uint64_t start,
				   uint32_t size)
{
	struct parsed_name parsed = unpack(announced_name, file);
	SCOPED(function) function = parsed.function;
	struct code *code = code_create(function, parsed.tier, start, size);
	code->short_lived = parsed.short_lived;
	if (*announced_name && strcmp(announced_name, function->name) != 0)
		code->announced_name = xstrndup(announced_name, FUNCTION_MAX_TEXT);
	return code;
}

void name_parser_rename(struct code *code)
{
	struct parsed_name parsed = unpack(code->function->name, code->function->file);
	SCOPED(function) named = parsed.function;
	if (strcmp(named->name, code->function->name) == 0)
		return;

	SCOPED(function) old = code->function;
	code->function = function_create_with_signature(named->name, named->signature, named->file,
							named->line ?: old->line, old->module);
	code->tier = parsed.tier;
	code->announced_name = xstrdup(old->name);
	vec_for_each(site, &code->sites) {
		if (site->function == old) {
			function_drop(old);
			site->function = function_hold(code->function);
		}
	}
}
