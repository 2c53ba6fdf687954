#include "runtime/launch/bun/names.h"

#include "base/text.h"
#include "code/script.h"

enum { HASH_LENGTH = 6, MAX_PATTERN = 200 };

/* Cuts off the hash of the function's text, and gives it with its "#". A private method begins with one too.
 */
static char *cut_hash(char *name)
{
	char *mark = strrchr(name, '#');
	bool is_absent = mark && strcmp(mark, "#<no-hash>") == 0;
	if (!mark || (strlen(mark + 1) != HASH_LENGTH && !is_absent))
		return NULL;
	char *hash = is_absent ? NULL : xstrdup(mark);
	*mark = '\0';
	return hash;
}

/* No name has a line. Only a module's top level has a file, which stands in place of a name. */
static struct function *function_named(char *name)
{
	AUTO_FREE char *hash = cut_hash(name);
	if (*name == '/' || text_after(name, "node:") || text_after(name, "bun:"))
		return javascript_function("", name, 1, 0);
	if (*name)
		return function_create_with_signature(name, hash, NULL, 0, NULL);
	AUTO_FREE char *anonymous = xasprintf("(anonymous) %s", hash ?: "#");
	return function_create(anonymous, NULL, 0, NULL);
}

/* module.wasm-function[12], or with the function's name for the number. */
static struct function *wasm_named(char *text)
{
	free(cut_hash(text));
	const char *inner = strstr(text, "wasm-function[");
	AUTO_FREE char *name = inner && text_ends_with(text, "]")
				       ? xasprintf("[wasm %s", strchr(inner, '[') + 1)
				       : xasprintf("[wasm %s]", text);
	return function_create(name, NULL, 0, NULL);
}

/* Without its flags, as for V8. */
static struct function *regexp_named(char *literal)
{
	char *last = strrchr(literal, '/');
	if (*literal != '/' || last == literal || last - literal > MAX_PATTERN + 1)
		return function_create("[regexp]", NULL, 0, NULL);
	last[1] = '\0';
	AUTO_FREE char *name = xasprintf("[regexp %s]", literal);
	return function_create(name, NULL, 0, NULL);
}

static const struct {
	const char *kind;
	struct function *(*function_of)(char *text);
	struct tier tier;
} kinds[] = {
	{ "Baseline", function_named, { CODE_BASELINE, "Baseline" } },
	{ "DFG", function_named, { CODE_MIDTIER, "DFG" } },
	{ "FTL", function_named, { CODE_OPTIMIZED, "FTL" } },
	{ "WasmBBQ", wasm_named, { CODE_BASELINE, "BBQ" } },
	{ "WasmOMG", wasm_named, { CODE_OPTIMIZED, "OMG" } },
	{ "YarrJIT", regexp_named, { CODE_STUB } },
};

/* Old versions have no prefix. */
struct parsed_name bun_parse_name(char *text, UNUSED const char *file)
{
	const char *kind = text_after(text, "JSC-") ?: text;
	char *colon = strstr(text, ": ");
	for (size_t i = 0; colon && i < ARRAY_SIZE(kinds); i++) {
		if (text_after(kind, kinds[i].kind) == colon)
			return (struct parsed_name){ kinds[i].function_of(colon + 2), kinds[i].tier };
	}
	if (!colon || kind == text)
		return (struct parsed_name){ 0 };
	*colon = '\0';
	return name_parser_stub(strcmp(colon + 2, "unspecified") == 0 ? kind : colon + 2);
}
