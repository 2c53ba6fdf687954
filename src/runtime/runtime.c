#include "runtime/runtime.h"

#define RUNTIME(name) extern const struct runtime_ops name##_ops;
#include "runtime/runtimes.def"
#undef RUNTIME

const struct runtime_ops *const runtime_table[] = {
#define RUNTIME(name) &name##_ops,
#include "runtime/runtimes.def"
#undef RUNTIME
	NULL,
};

void target_claim(struct target *target, const struct claim *claim)
{
	target->host->claim(target, claim);
}

void target_note(struct target *target, enum note_level level, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	target->host->note(target, level, text);
}

void target_count(struct target *target, const char *counter, uint64_t amount)
{
	if (amount)
		target->host->count(target, counter, amount);
}
