#include "runtime/vm/v8/builtin_names.h"

#include <elf.h>

#define FIRST_NAME "DeoptimizationEntry_Eager"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct builtin_metadata {
	uint64_t name, kind, detail;
};

/* The table begins with a pointer to the first name. The file has that pointer, or a relocation for it. */
static bool find_table(struct image *image, uint64_t *name_out, uint64_t *table_out)
{
	Elf64_Rela relocation;
	if (!image_find_bytes(image, 0, FIRST_NAME, sizeof(FIRST_NAME), name_out) ||
	    !image_find_bytes(image, 0, name_out, sizeof(*name_out), table_out) ||
	    !image_read(image, *table_out - offsetof(Elf64_Rela, r_addend), &relocation, sizeof(relocation)))
		return false;
	if (relocation.r_info == R_X86_64_RELATIVE || relocation.r_info == R_AARCH64_RELATIVE)
		*table_out = relocation.r_offset;
	return true;
}

static struct v8_builtin_name *read_names(const struct mapping *mapping, const struct builtin_metadata *table,
					  size_t count)
{
	AUTO_FREE struct v8_builtin_name *names = xcalloc(count, sizeof(*names));
	for (size_t id = 0; id < count; id++) {
		char *text = names[id].text;
		if (!image_read(mapping->image, table[id].name - mapping->bias, text,
				V8_BUILTIN_NAME_SIZE - 1) ||
		    !*text || text[strspn(text, NAME_CHARACTERS)])
			return NULL;
	}
	return TAKE(names);
}

struct v8_builtin_name *v8_read_builtin_names(const struct process *process, struct image *image,
					      size_t count)
{
	uint64_t first_name, table_vaddr;
	if (!find_table(image, &first_name, &table_vaddr))
		return NULL;

	// V8 may have mapped its builtins a second time, with no table beside them.
	vec_for_each(mapping, &process->mappings) {
		uint64_t remote_addr = table_vaddr + mapping->bias;
		if (mapping->image != image ||
		    memory_u64(process->memory, remote_addr) != first_name + mapping->bias)
			continue;
		AUTO_FREE struct builtin_metadata *table =
			memory_copy(process->memory, remote_addr, count * sizeof(*table));
		return table ? read_names(mapping, table, count) : NULL;
	}
	return NULL;
}
