/* Spins for a moment, with no libc: built with -nostdlib -static, its recording is quick to open. */
__attribute__((noinline)) static void spin(void)
{
	for (volatile int i = 0; i < 10000000; i++)
		continue;
}

void start(void);
void start(void)
{
	spin();
	__builtin_trap();
}
