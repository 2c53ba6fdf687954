/* The reader knows the registers and the instructions of LuaJIT's interpreter only for x86-64. */
#include "runtime/runtime.h"
#include "runtime/vm/luajit/release.h"

static struct error *attach(struct target *target, const struct mapping *mapping,
			    UNUSED struct runtime **runtime_out)
{
	if (!memory_exists(target->process->memory) || !mapping_export(mapping, LUAJIT_SYMBOL))
		return NULL;
	return error_new(ERROR_UNSUPPORTED, "Lua functions are missing, since jitsight reads LuaJIT only on "
					    "x86-64; build it with LUAJIT_USE_PERFTOOLS to name its traces");
}

const struct runtime_ops luajit_ops = { .name = "LuaJIT",
					.release = { LUAJIT_SYMBOL, LUAJIT_VERSION_PREFIX },
					.attach = attach };
