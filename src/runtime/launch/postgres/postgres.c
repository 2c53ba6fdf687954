/* PostgreSQL describes its compiled expressions through the GDB JIT interface once a setting asks it to. */
#include "runtime/runtime.h"

/* Also the name of its variable. jit_profiling_support would do too, but not with every build of LLVM. */
#define SETTING "jit_debugging_support"

static bool is_switched_on(const struct target *target)
{
	return memory_u8(target->process->memory, process_export(target->process, SETTING));
}

const struct runtime_ops postgres_ops = {
	.name = "PostgreSQL",
	.hint = { SETTING,
		  "run `ALTER SYSTEM SET " SETTING " = on` and `SELECT pg_reload_conf()`, then connect again",
		  .is_followed = is_switched_on },
	.release.version_prefix = "postgres (PostgreSQL) ",
};
