/* Compiled to bitcode, and run by LLVM's JIT. */
static volatile long sink;

static inline __attribute__((always_inline)) void jitted_inline(long i)
{
	sink = sink * 31 + i; // The hot line.
}

__attribute__((noinline)) void jitted_leaf(void)
{
	for (long i = 0; i < 1000000; i++)
		jitted_inline(i);
}

int main(void)
{
	for (int i = 0; i < 600; i++)
		jitted_leaf();
	return 0;
}
