/* The reader knows the registers and the instructions of LuaJIT's interpreter only for x86-64. */
#include "runtime/vm/luajit/release.h"

bool lua_launch_is_unreadable(UNUSED const struct launch_setup *setup)
{
	return true;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    UNUSED struct runtime **runtime_out)
{
	if (!memory_exists(target->process->memory) || !mapping_export(mapping, LUAJIT_SYMBOL))
		return NULL;
	return error_new(ERROR_UNSUPPORTED,
			 "Lua's stacks are missing, since jitsight reads LuaJIT only on x86-64; "
			 "its traces have names if jitsight launches the luajit command");
}

const struct runtime_ops luajit_ops = { .name = "LuaJIT",
					.release = { LUAJIT_SYMBOL, LUAJIT_VERSION_PREFIX },
					.attach = attach };
