/* Code versions on their way into a file. */
#pragma once

#include "code/code.h"
#include "format/elf_pack.h"

struct code_list {
	struct code **items; // Held.
	size_t count, capacity;
};

void code_list_deinit(struct code_list *list);

/* The spans and sites of some code, in the terms of DWARF. Its strings are the code's. */
struct code_lines {
	VEC(struct elf_line) lines;
	VEC(struct elf_call) calls;
	VEC(uint32_t) call_of_site;
};

/** Replaces the contents. */
void code_lines_fill(struct code_lines *map, const struct code *code);
void code_lines_deinit(struct code_lines *map);
