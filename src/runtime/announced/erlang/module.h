/* The description that Erlang's JIT leaves for debuggers of each module that it loads. */
#pragma once

#include "base/cursor.h"
#include "code/code.h"

/** Shows @p visit each function, with its lines. @p module begins after the kind of the entry. */
void erlang_module_read(struct cursor module, void (*visit)(void *context, struct code *code), void *context);
