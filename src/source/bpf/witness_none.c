/* For a build without BPF. */
#include "base/macros.h"
#include "source/bpf/witness.h"

struct witnesses *witnesses_create(void)
{
	return NULL;
}

void witnesses_destroy(UNUSED struct witnesses *witnesses)
{
}

struct error *witnesses_check(void)
{
	return error_new(ERROR_UNSUPPORTED, "this jitsight was built without BPF; install clang and libbpf, "
					    "and build it again");
}

int witnesses_program(UNUSED const struct witnesses *witnesses)
{
	return -1;
}

void witnesses_watch(UNUSED struct witnesses *witnesses, UNUSED int event_fd)
{
}

void witnesses_collect(UNUSED struct witnesses *witnesses)
{
}

const uint8_t *witnesses_match(UNUSED struct witnesses *witnesses, UNUSED int cpu,
			       UNUSED const struct event *event)
{
	return NULL;
}

struct known_codes *witnesses_known_codes(UNUSED const struct witnesses *witnesses)
{
	return NULL;
}

bool witnesses_set_output(UNUSED struct witnesses *witnesses, UNUSED int cpu, UNUSED int event_fd)
{
	return false;
}

bool witnesses_set_plan(UNUSED struct witnesses *witnesses, UNUSED pid_t tid,
			UNUSED const struct thread_plan *plan)
{
	return false;
}
