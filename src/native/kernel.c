#include "native/kernel.h"

#include "base/file.h"
#include "base/map.h"
#include "native/image.h"

/* Further from its symbol than this, an address is in code that came later, such as a module. */
enum { MAX_FUNCTION_SIZE = 256 * 1024 };

struct kernel_symbol {
	uint64_t address;
	const char *name;
};

struct kernel_symbols {
	char *text;
	VEC(struct kernel_symbol) symbols;
	struct map function_by_index; // From 1; 0 is the nameless one.
};

static int by_address(const void *a, const void *b)
{
	const struct kernel_symbol *x = a, *y = b;
	return COMPARE(x->address, y->address) ?: COMPARE(x->name, y->name);
}

struct kernel_symbols *kernel_symbols_load(void)
{
	struct kernel_symbols *kernel = NEW(struct kernel_symbols);
	kernel->text = file_read_text("/proc/kallsyms");

	// A line is "ADDRESS TYPE NAME", and a tab and the module if there is one.
	for (char *rest = kernel->text, *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &line, 16);
		if (!address || strnlen(line, 4) < 4 || !strchr("tTwW", line[1]))
			continue;
		line[strcspn(line, "\t")] = '\0';
		vec_push(&kernel->symbols, (struct kernel_symbol){ address, line + 3 });
	}
	vec_sort(&kernel->symbols, by_address);
	return kernel;
}

void kernel_symbols_destroy(struct kernel_symbols *kernel)
{
	map_for_each(entry, &kernel->function_by_index)
		function_drop(entry->pointer);
	map_deinit(&kernel->function_by_index);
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
		"/proc/kallsyms gives no addresses, so every kernel frame reads [kernel]; "
		"run with CAP_SYSLOG, or after `sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`");
}

struct function *kernel_function_at(struct kernel_symbols *kernel, uint64_t address)
{
	size_t next = vec_partition_point(&kernel->symbols, symbol, symbol->address <= address);
	if (next && address - kernel->symbols.items[next - 1].address > MAX_FUNCTION_SIZE)
		next = 0;
	struct map_entry *entry = map_insert(&kernel->function_by_index, next);
	if (!entry->pointer) {
		AUTO_FREE char *name =
			symbol_display_name(next ? kernel->symbols.items[next - 1].name : "[kernel]");
		entry->pointer = function_create(name, NULL, 0, NULL);
	}
	return entry->pointer;
}
