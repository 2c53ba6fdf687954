/* Code versions on their way into a file. */
#pragma once

#include "code/code.h"
#include "format/elf_pack.h"

struct code_list {
	struct code **items; // Held.
	size_t count, capacity;
};

void code_list_deinit(struct code_list *list);

struct line_list {
	struct elf_line *items;
	size_t count, capacity;
};

/** Replaces the list's contents with the innermost source line of each span. */
void line_list_fill(struct line_list *lines, const struct code *code);
