/* Native stacks that are hard to unwind or to name. Built without frame pointers. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum { PAGE = 4096 };

#define CALLED __attribute__((noipa))

static volatile long sink;

static inline __attribute__((always_inline)) void inlined_leaf(void)
{
	SPIN(100); // The hot line.
}

CALLED static void holds_inlined(void)
{
	inlined_leaf();
}

CALLED static void handler(int number)
{
	SPIN(100);
	sink += number;
}

CALLED static void interrupted(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	sink++;
}

CALLED static void reads_clock(void)
{
	struct timespec t;
	SPIN(150)
	clock_gettime(CLOCK_MONOTONIC, &t);
}

/* A stub is too brief for a timer to hit. But once its page is dropped, the next call faults in it. */
CALLED __attribute__((aligned(PAGE))) static void calls_library(void)
{
	extern char init[] __asm__("_init"); // The stubs follow it.
	for (int i = 0; i < 3000; i++) {
		madvise(init - (long)init % PAGE, PAGE, MADV_DONTNEED);
		sink += labs(sink);
	}
}

CALLED static void recurses(int depth)
{
	volatile char room[1000];
	memset((char *)room, depth, sizeof(room));
	if (depth)
		recurses(depth - 1);
	else
		SPIN(100);
	sink += room[0];
}

CALLED static void has_untouched_array(void)
{
	volatile char room[40000];
	room[0] = 1;
	SPIN(400);
	sink += room[0];
}

/* Names as C++ and both of Rust's schemes mangle them. */
#define MANGLED(name, symbol) \
	CALLED static void name(void) __asm__(symbol); \
	static void name(void) \
	{ \
		SPIN(30); \
	}
MANGLED(cxx, "_ZN5shape6CircleIdE4areaEi")
MANGLED(old_rust, "_ZN5shape6circle4area17h0123456789abcdefE")
MANGLED(new_rust, "_RNvNtCs1234_5shape6square4area")

int main(int argc, char **argv)
{
	if (argc > 1) {
		void (*plugin)(void) = (void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plugin");
		if (write(STDOUT_FILENO, "\n", 1) == 1)
			plugin();
		return 0;
	}
	has_untouched_array();
	holds_inlined();
	interrupted();
	reads_clock();
	calls_library();
	recurses(100);
	cxx();
	old_rust();
	new_rust();
	return 0;
}
