#include "convert/native_lock_names.h"

#include <elf.h>

#include "base/hash.h"
#include "base/text.h"

/* From the system call to the function that the program called. */
enum { MAX_LIBC_DEPTH = 5 };

/* Each takes a search of all the symbols of a file. */
enum { MAX_VARIABLES = 4096 };

#define MUTEX "pthread_mutex_t"

/* By how their names begin, after any underscores. */
static const struct {
	const char *function, *lock;
} locking_functions[] = {
	{ "pthread_mutex_", MUTEX },
	{ "pthread_rwlock_", "pthread_rwlock_t" },
	{ "lll_lock_wait_private", "libc" },
};

static const char *plain_name_of(const struct frame *frame)
{
	struct symbol symbol;
	if (!image_symbol_at(frame->image, frame->address - frame->returns, &symbol))
		return "";
	const char *name = symbol.name + strspn(symbol.name, "_");
	return text_after(name, "GI___") ?: name;
}

static const char *lock_of_function(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(locking_functions); i++) {
		if (text_after(name, locking_functions[i].function))
			return locking_functions[i].lock;
	}
	return NULL;
}

static bool is_in(const struct frame *frame, const struct image *image)
{
	return frame->kind == FRAME_NATIVE && frame->image == image;
}

static bool is_runtimes_own(const struct lock_wait *wait, const struct frames *frames)
{
	vec_for_each(frame, frames) {
		if (!is_in(frame, frames->items[0].image))
			return frame->kind == FRAME_NATIVE &&
			       image_serial(frame->image) == wait->runtime_image;
	}
	return false;
}

/* Some functions of a stripped glibc have no symbols, so a mutex is also known by its owner. */
static const char *type_of(const struct lock_wait *wait, const struct frames *frames, bool has_holder)
{
	if (frames->items[0].kind != FRAME_NATIVE || is_runtimes_own(wait, frames))
		return NULL;
	const struct image *libc = frames->items[0].image;
	const char *type = NULL;
	for (size_t i = 0; i < MIN(frames->count, MAX_LIBC_DEPTH) && is_in(&frames->items[i], libc); i++) {
		const char *name = plain_name_of(&frames->items[i]);
		// An idle worker that has been woken takes its mutex back.
		if (text_after(name, "pthread_cond_"))
			return NULL;
		type = type ?: lock_of_function(name);
	}
	return type ?: (wait->looks_like_mutex && has_holder ? MUTEX : NULL);
}

static bool has_data_at(const struct image *image, uint64_t elf_vaddr)
{
	size_t count;
	const struct segment *segments = image_segments(image, &count);
	for (size_t i = 0; i < count; i++) {
		if (elf_vaddr - segments[i].vaddr < segments[i].memory_size)
			return true;
	}
	return false;
}

static bool keep_if_around(void *context, const struct symbol *symbol)
{
	struct symbol *wanted = context;
	if (symbol->type == STT_OBJECT && wanted->elf_vaddr - symbol->elf_vaddr < symbol->size)
		wanted->name = symbol->name;
	return !wanted->name;
}

static const char *variable_in(struct native_lock_names *names, struct image *image, uint64_t elf_vaddr)
{
	uint64_t key = hash_bytes(&elf_vaddr, sizeof(elf_vaddr), image_serial(image));
	if (map_find(&names->variables, key) || names->variables.count == MAX_VARIABLES)
		return map_get(&names->variables, key);
	struct symbol wanted = { elf_vaddr };
	image_visit_symbols(image, "", true, keep_if_around, &wanted);
	return map_insert(&names->variables, key)->pointer = (void *)wanted.name;
}

static const char *variable_at(struct native_lock_names *names, const struct process *process,
			       uint64_t remote_addr)
{
	// Only code is among the mappings, and a file's data follows its code.
	size_t after = process_first_mapping_from(process, remote_addr);
	const struct mapping *code = after ? &process->mappings.items[after - 1] : NULL;
	return code && code->image && has_data_at(code->image, remote_addr - code->bias)
		       ? variable_in(names, code->image, remote_addr - code->bias)
		       : NULL;
}

char *native_lock_name(struct native_lock_names *names, const struct process *process,
		       const struct lock_wait *wait, const struct frames *frames, bool has_holder)
{
	const char *type = type_of(wait, frames, has_holder);
	if (!type)
		return NULL;
	const char *symbol = variable_at(names, process, wait->futex_addr);
	AUTO_FREE char *variable = symbol ? symbol_display_name(symbol) : NULL;
	return variable ? xasprintf("%s %s", type, variable) : xstrdup(type);
}
