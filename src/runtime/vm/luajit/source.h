/* A Lua function has no name at run time. Its definition usually gives it one. */
#pragma once

#include <stdint.h>

/** The name of the one function defined on @p line of the file, for the caller to free, or NULL. */
char *lua_function_name(int fd, uint32_t line);
