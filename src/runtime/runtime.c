#include "runtime/runtime.h"

#include "base/clock.h"

#define RUNTIME(name) extern const struct runtime_ops name##_ops;
#include "runtime/runtimes.def"
#undef RUNTIME

const struct runtime_ops *const runtime_table[] = {
#define RUNTIME(name) &name##_ops,
#include "runtime/runtimes.def"
#undef RUNTIME
	NULL,
};

bool runtime_is_overdue(const struct runtime_options *options)
{
	return options->deadline_ns && clock_now_ns() >= *options->deadline_ns;
}

void target_claim(struct target *target, const struct claim *claim)
{
	target->ops->claim(target, claim);
}

void target_claim_seen(struct target *target, struct code *code, uint64_t absent_ns, uint64_t present_ns)
{
	target_claim(target,
		     &(struct claim){ .untimed = true,
				      .start = code->start,
				      .size = code->size,
				      .since_ns = present_ns,
				      .earliest_ns = time_before(absent_ns, target->options->late_window_ns),
				      .code = code });
}

void target_note(struct target *target, enum note_level level, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	target->ops->note(target, level, text);
}

void target_mark(struct target *target, const struct marker *marker)
{
	target->ops->mark(target, marker);
}

void target_count(struct target *target, const char *counter, uint64_t amount)
{
	if (amount)
		target->ops->count(target, counter, amount);
}

bool runtime_hint_applies(const struct runtime_ops *ops, const struct target *target)
{
	return ops->hint.symbol && process_export(target->process, ops->hint.symbol) &&
	       !(ops->hint.is_followed && ops->hint.is_followed(target));
}
