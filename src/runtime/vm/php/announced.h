/* PHP's JIT describes its code through the GDB JIT interface once an ini setting asks it to. */
#pragma once

#include "runtime/runtime.h"

#define PHP_TRACING_TIER "tracing JIT"
#define PHP_FUNCTION_TIER "function JIT"

void php_prepare_launch(struct launch_setup *setup);
name_parser_fn php_parse_name;
