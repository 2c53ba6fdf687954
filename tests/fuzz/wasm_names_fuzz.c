/* Any bytes as a WebAssembly module in a target's memory. */
#include <assert.h>

#include "fuzz.h"
#include "runtime/vm/v8/wasm_names.h"

enum { AT = 0x10000 };

struct module {
	struct memory_source source;
	const uint8_t *bytes;
	size_t size;
};

static bool read_module(struct memory_source *source, uint64_t remote_addr, void *bytes, size_t size)
{
	const struct module *module = container_of(source, struct module, source);
	assert(remote_addr - AT <= module->size && size <= module->size - (remote_addr - AT));
	memcpy(bytes, module->bytes + (remote_addr - AT), size);
	return true;
}

static void check(const char *name)
{
	assert(*name && strlen(name) <= WASM_MAX_NAME + strlen("..."));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct module module = { { read_module }, data, size };
	struct memory *memory = memory_from_source(&module.source);
	CLEANUP(wasm_names_deinit) struct wasm_names names = { 0 };
	wasm_names_read(&names, memory, AT, size);
	map_for_each(entry, &names.offset_by_index)
		check(wasm_names_find(&names, (uint32_t)map_key(entry)));
	if (names.module)
		check(names.module);
	memory_destroy(memory);
	return 0;
}
