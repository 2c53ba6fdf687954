/* Any bytes as the source of a Lua chunk. */
#include <assert.h>

#include "fuzz.h"
#include "runtime/vm/luajit/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lua_source source = { 0 };
	lua_source_read(&source, (const char *)data, size);
	vec_for_each(each, &source) {
		assert(each->keyword_line <= each->parenthesis_line &&
		       each->parenthesis_line <= each->last_line);
		assert(!each->name || *each->name);
		assert(lua_source_find(&source, each->keyword_line, each->last_line, each->parameters_hash));
	}
	lua_source_deinit(&source);
	return 0;
}
