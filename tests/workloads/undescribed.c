/*
 * Code that a search for its return cannot get through: threaded interpreters, and calls that never return.
 * main > never_returns > serve > interpret > step, and serve > through_pointer > plain_interpret.
 * With -DMIXED, the last two have no frame pointer while the others have one.
 */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#define FUNCTION __attribute__((noipa))
#ifdef MIXED
#define PLAIN __attribute__((noipa, optimize("omit-frame-pointer")))
#else
#define PLAIN FUNCTION
#endif

static volatile unsigned sink, rounds;
static volatile int next_op;

FUNCTION void step(void)
{
	for (int i = 0; i < 20; i++)
		sink += i;
}

FUNCTION void interpret(void)
{
	static void *const ops[] = { &&call, &&add, &&leave };
call:
	step();
	next_op = 1;
	goto *ops[next_op];
add:
	sink = sink * 3 / 7;
	next_op = ++rounds % 4096 ? 0 : 2;
	goto *ops[next_op];
leave:
	sink++;
}

PLAIN void plain_interpret(void)
{
	static void *const ops[] = { &&call, &&leave };
call:
	step();
	next_op = ++rounds % 4096 == 0;
	goto *ops[next_op];
leave:
	sink++;
}

static void (*volatile pointer)(void) = plain_interpret;

PLAIN void through_pointer(void)
{
	pointer();
	sink++;
}

FUNCTION __attribute__((noreturn)) void serve(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;) {
		interpret();
		through_pointer();
	}
	usleep(1000 * ms);
	exit(0);
}

FUNCTION __attribute__((noreturn)) void never_returns(long ms)
{
	serve(ms);
}

int main(int argc, char **argv)
{
	never_returns(argc > 1 ? atol(argv[1]) : 250);
}
