#include "code/cache_policies.h"

#include "code/code.h"

static void drop_function(void *function)
{
	function_drop(function);
}

static bool has_other_holders(const void *function)
{
	return atomic_load(&((const struct function *)function)->shared.holders) > 1;
}

static void drop_code(void *code)
{
	code_drop(code);
}

const struct cache_policy cache_of_functions = { CACHE_IDLE_NS, drop_function, has_other_holders };
const struct cache_policy cache_of_code = { CACHE_LONG_IDLE_NS, drop_code };
