/* How a file shows that it has LuaJIT, on any CPU. */
#pragma once

#define LUAJIT_SYMBOL "luaJIT_setmode"
#define LUAJIT_VERSION_PREFIX "LuaJIT "
