/* How a file shows that it has LuaJIT, on any CPU. */
#pragma once

#include "runtime/runtime.h"

#define LUAJIT_SYMBOL "luaJIT_setmode"
#define LUAJIT_VERSION_PREFIX "LuaJIT "

/** Whether the command may run a LuaJIT that the reader does not understand. */
bool lua_launch_is_unreadable(const struct launch_setup *setup);
