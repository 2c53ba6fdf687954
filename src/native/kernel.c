#include "native/kernel.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "native/image.h"
#include "native/kernel_extents.h"

#define NAMELESS "[kernel]"

struct kernel_symbol {
	uint64_t address;
	const char *name;
	struct function *function; // Borrowed; NULL until it is asked for.
};

struct kernel_symbols {
	char *text;
	VEC(struct kernel_symbol) symbols;
	uint64_t image_start, image_end; // The kernel's own code, which never changes.
	struct map function_by_name;

	// kallsyms has no sizes, and lacks some code, such as seccomp filters.
	struct kernel_extents extents;
	uint64_t extents_ns; // When they were last brought up to date.
	struct map extents_read; // The identities of those that were there when the symbols were read.
};

static int by_address(const void *a, const void *b)
{
	const struct kernel_symbol *x = a, *y = b;
	return COMPARE(x->address, y->address) ?: COMPARE(x->name, y->name);
}

static void read_symbols(struct kernel_symbols *kernel)
{
	map_clear(&kernel->extents_read);
	vec_for_each(extent, &kernel->extents.list)
		map_insert(&kernel->extents_read, extent->identity);
	free(kernel->text);
	kernel->text = file_read_text("/proc/kallsyms");
	kernel->symbols.count = 0;

	// A line is "ADDRESS TYPE NAME", and a tab and the module if there is one.
	for (char *rest = kernel->text, *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &line, 16);
		if (!address || strnlen(line, 4) < 4)
			continue;
		const char *name = line + 3;
		line[strcspn(line, "\t")] = '\0';
		if (strcmp(name, "_stext") == 0)
			kernel->image_start = address;
		else if (strcmp(name, "_etext") == 0)
			kernel->image_end = address;
		if (strchr("tTwW", line[1]))
			vec_push(&kernel->symbols, (struct kernel_symbol){ address, name });
	}
	vec_sort(&kernel->symbols, by_address);
}

static void update_extents(struct kernel_symbols *kernel)
{
	kernel->extents_ns = clock_now_ns();
	kernel_extents_update(&kernel->extents);
}

struct kernel_symbols *kernel_symbols_load(void)
{
	struct kernel_symbols *kernel = NEW(struct kernel_symbols);
	update_extents(kernel);
	read_symbols(kernel);
	return kernel;
}

void kernel_symbols_destroy(struct kernel_symbols *kernel)
{
	map_for_each(entry, &kernel->function_by_name)
		function_drop(entry->pointer);
	map_deinit(&kernel->function_by_name);
	map_deinit(&kernel->extents_read);
	vec_free(&kernel->extents.list);
	vec_free(&kernel->symbols);
	free(kernel->text);
	free(kernel);
}

struct error *kernel_symbols_check(void)
{
	struct kernel_symbols *kernel = kernel_symbols_load();
	size_t count = kernel->symbols.count;
	kernel_symbols_destroy(kernel);
	if (count)
		return NULL;
	return error_new(
		ERROR_DENIED,
		"/proc/kallsyms gives no addresses, so every kernel frame reads " NAMELESS "; "
		"run with CAP_SYSLOG, or after `sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`");
}

/* Where the code around @p address begins, or 0 if it cannot be told what was there at @p time_ns. */
static uint64_t code_start(struct kernel_symbols *kernel, uint64_t address, uint64_t time_ns)
{
	if (address >= kernel->image_start && address < kernel->image_end)
		return kernel->image_start;
	if (!kernel->symbols.count || time_ns > clock_now_ns()) // Such a time is from another boot.
		return 0;
	if (time_ns > kernel->extents_ns)
		update_extents(kernel);
	const struct kernel_extent *extent = kernel_extent_at(&kernel->extents, address);
	if (!extent || extent->loaded_ns > time_ns)
		return 0;
	if (!map_find(&kernel->extents_read, extent->identity))
		read_symbols(kernel);
	return extent->start;
}

static struct function *function_named(struct kernel_symbols *kernel, const char *symbol)
{
	struct map_entry *entry =
		map_insert(&kernel->function_by_name, hash_bytes(symbol, strlen(symbol), 0));
	if (!entry->pointer) {
		AUTO_FREE char *name = symbol_display_name(symbol);
		entry->pointer = function_create(name, NULL, 0, NULL);
	}
	return entry->pointer;
}

struct function *kernel_function_at(struct kernel_symbols *kernel, uint64_t address, uint64_t time_ns)
{
	uint64_t start = code_start(kernel, address, time_ns);
	size_t next = vec_partition_point(&kernel->symbols, symbol, symbol->address <= address);
	struct kernel_symbol *symbol = next ? &kernel->symbols.items[next - 1] : NULL;
	if (!start || !symbol || symbol->address < start)
		return function_named(kernel, NAMELESS);
	return symbol->function = symbol->function ?: function_named(kernel, symbol->name);
}
