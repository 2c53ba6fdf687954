/* A JIT that knows only OProfile's calls. via_K runs kindK, from line 10K + 2 of kindK.src, all at one
 * address. */
#include <assert.h>
#include <errno.h>
#include <opagent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { GENERATIONS = 40, SPINS = 30 * 1000 * 1000, LOOP_AT = 4, RETURN_AT = 9 };

/* push rbp; mov rbp, rsp; loop: dec rdi; jnz loop; pop rbp; ret */
static const unsigned char spin[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

static void via_0(void (*code)(long))
{
	code(SPINS);
}

static void via_1(void (*code)(long))
{
	code(SPINS);
}

int main(void)
{
	unsigned char *page = mmap(NULL, sizeof(spin), PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned long vma = (unsigned long)memcpy(page, spin, sizeof(spin));
	op_agent_t agent = op_open_agent();
	assert(agent && op_major_version() == 1 && op_minor_version() == 0);
	assert(op_unload_native_code(NULL, vma) == -1 && errno == EINVAL);
	assert(op_write_native_code(agent, "bytes_withheld", 0x1000, NULL, 16) == 0);

	for (unsigned generation = 0; generation < GENERATIONS; generation++) {
		unsigned kind = generation % 2;
		const char *file = kind ? "kind1.src" : "kind0.src";
		const void *bytes = kind ? page : spin; // Where it runs, or the buffer that it was built in.
		const struct debug_line_info unsorted[] = { { vma + RETURN_AT, 10 * kind + 3, file },
							    { vma, 10 * kind + 1, file },
							    { vma + LOOP_AT, 10 * kind + 2, file } };
		assert(op_write_native_code(agent, kind ? "kind1" : "kind0", vma, bytes, sizeof(spin)) == 0);
		assert(op_write_debug_line_info(agent, bytes, 3, unsorted) == 0);
		(kind ? via_1 : via_0)((void (*)(long))page);
		assert(op_unload_native_code(agent, vma) == 0);
	}
	return op_close_agent(agent);
}
