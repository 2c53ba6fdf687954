#include "runtime/announced/erlang/module.h"

#include "base/map.h"
#include "base/text.h"
#include "runtime/common/name_parser.h"

/* Each record is a C struct that ends in a name. The struct's own padding comes after that name. */
enum { MODULE_PADDING = 6, RANGE_PADDING = 2, LINE_PADDING = 2 };

struct module_line {
	uint32_t offset, number;
	const char *file;
};

static const char *read_name(struct cursor *c, size_t padding)
{
	struct cursor name = cursor_split(c, cursor_u16(c));
	cursor_bytes(c, padding);
	return cursor_string(&name);
}

static struct module_line read_line(struct cursor *c)
{
	uint32_t offset = cursor_u32(c), number = cursor_u32(c);
	return (struct module_line){ offset, number, read_name(c, LINE_PADDING) };
}

/* hot:fib/1, hot:fib/1-CodeInfoPrologue for its header, and hot::codeFooter or global::apply_fun_shared. */
static struct code *make_code(const char *name, struct module_line first, uint64_t start, uint32_t size)
{
	const char *header = strstr(name, "-CodeInfoPrologue");
	AUTO_FREE char *own = xstrndup(name, header ? (size_t)(header - name) : FUNCTION_MAX_TEXT);
	struct parsed_name parsed =
		strchr(own, '/') ? (struct parsed_name){ function_create(own, first.file, first.number, NULL),
							 { CODE_BASELINE, "BeamAsm" } }
				 : name_parser_stub(text_after(own, "global::") ?: own);
	SCOPED(function) function = parsed.function;
	return code_create(function, parsed.tier, start, size);
}

static struct code *read_range(struct cursor *c, uint64_t base)
{
	uint32_t start = cursor_u32(c), end = cursor_u32(c), line_count = cursor_u32(c);
	const char *name = read_name(c, RANGE_PADDING);
	struct cursor peek = *c;
	struct module_line first = line_count ? read_line(&peek) : (struct module_line){ 0 };
	SCOPED(code) code = make_code(name, first, base + start, end - start);

	CLEANUP(map_deinit) struct map site_by_line = { 0 };
	for (uint32_t i = 0; i < line_count && !c->overrun; i++) {
		struct module_line line = read_line(c);
		struct map_entry *site =
			map_insert(&site_by_line, strcmp(line.file, first.file) == 0 ? line.number : 0);
		if (!site->value)
			site->value =
				1 + code_add_site(code, code->function, (uint32_t)map_key(site), NO_SITE);
		code_add_span(code, MAX(line.offset, start) - start, (uint32_t)site->value - 1);
	}
	return start < end && !c->overrun ? TAKE(code) : NULL;
}

void erlang_module_read(struct cursor module, void (*visit)(void *context, struct code *code), void *context)
{
	uint64_t base = cursor_u64(&module);
	uint32_t range_count = cursor_u32(&module);
	cursor_u32(&module); // The size of its code.
	read_name(&module, MODULE_PADDING);
	for (uint32_t i = 0; i < range_count && !module.overrun; i++) {
		SCOPED(code) code = read_range(&module, base);
		if (code)
			visit(context, code);
	}
}
