#include "inject/code_list.h"

void code_list_deinit(struct code_list *list)
{
	vec_for_each(code, list)
		code_drop(*code);
	vec_free(list);
}

void line_list_fill(struct line_list *lines, const struct code *code)
{
	struct elf_line line = { .file = code->function->file };
	lines->count = 0;
	vec_for_each(span, &code->spans) {
		const struct code_site *site = span->site == NO_SITE ? NULL : &code->sites.items[span->site];
		line = (struct elf_line){ span->offset, site ? site->line : 0,
					  site ? site->function->file : line.file };
		vec_push(lines, line);
	}
}
