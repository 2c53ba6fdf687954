/* Spins below a frame that claims to be the root, as a coroutine's does, and then below main. Usage:
 * inner_stack MS */
#include <stdlib.h>

#include "spin.h"

static long milliseconds;

__attribute__((noinline)) static void on_inner_stack(void)
{
#ifdef __aarch64__
	__asm__(".cfi_undefined x30");
#else
	__asm__(".cfi_undefined rip");
#endif
	SPIN(milliseconds);
}

__attribute__((noinline)) static void on_own_stack(void)
{
	SPIN(milliseconds);
}

int main(int argc, char **argv)
{
	volatile char locals[4096] = { 0 };
	milliseconds = argc == 2 ? atol(argv[1]) : 0;
	on_inner_stack();
	on_own_stack();
	return locals[0];
}
