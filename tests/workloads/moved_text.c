/*
 * Moves its own text to other memory, as libraries for huge pages do, and then spins in it.
 * Usage: moved_text HOW SECONDS. HOW is one of:
 *   protected    The text is copied into anonymous memory, which is then made read-only.
 *   slow         The copy comes a while after the memory, which stays writable.
 *   file         The text goes to a file with no name, as on hugetlbfs.
 *   everything   All segments are moved, so that no mapping of the file is left.
 *   replaced     As protected, but other code takes the place of `victim`, and runs.
 *   overwritten  The same, but later, and with no change of protection.
 */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 65536, ALL = PROT_READ | PROT_WRITE | PROT_EXEC };
#define OWN_PAGE __attribute__((aligned(PAGE), noinline))

extern char __executable_start[], etext[], end[];
static volatile uint64_t sink;

OWN_PAGE void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

/* Has room for any code. */
OWN_PAGE void victim(void)
{
	__asm__ volatile(".rept 64\nnop\n.endr");
}

/* Works at any address. */
OWN_PAGE void generated(void)
{
	for (int i = 0; i < 1000000; i++)
		__asm__ volatile("");
}

OWN_PAGE void serve(void (*other)(void), double seconds)
{
	for (clock_t until = clock() + seconds * CLOCKS_PER_SEC; clock() < until;) {
		spin();
		other();
	}
}

static void replace_victim(void)
{
	memcpy(victim, generated, 64);
	__builtin___clear_cache((char *)victim, (char *)victim + 64);
}

static char *page_of(void *address)
{
	return (char *)((uintptr_t)address & -(uintptr_t)getpagesize());
}

/* In one step, since this code is in it. The kernel does not report that. */
static void move_everything(void)
{
	size_t size = page_of(end) + getpagesize() - __executable_start;
	char *copy = mmap(NULL, size, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *memory = fopen("/proc/self/mem", "r");
	for (size_t at = 0; at < size; at += getpagesize())
		(void)!pread(fileno(memory), copy + at, getpagesize(), (off_t)(__executable_start + at));
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, __executable_start) == MAP_FAILED)
		abort();
}

OWN_PAGE static void move(const char *how)
{
	char *start = (char *)spin;
	size_t size = (char *)move - start;
	char *copy = memcpy(malloc(size), start, size);
	int fd = strcmp(how, "file") ? -1 : memfd_create("text", 0);
	if (fd >= 0 && write(fd, copy, size) != (ssize_t)size)
		abort();
	if (mmap(start, size, ALL, MAP_FIXED | MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0) != start)
		abort();
	for (clock_t until = clock() + CLOCKS_PER_SEC / 20; !strcmp(how, "slow") && clock() < until;)
		;
	memcpy(start, copy, size);
	__builtin___clear_cache(start, start + size);
	if (!strcmp(how, "replaced"))
		replace_victim();
	if (strcmp(how, "slow") != 0 && strcmp(how, "overwritten") != 0)
		mprotect(start, size, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	if (strcmp(argv[1], "everything") != 0)
		move(argv[1]);
	else
		move_everything();
	if (!strcmp(argv[1], "overwritten")) {
		serve(spin, 0.1);
		replace_victim();
	}
	serve(victim, atof(argv[2]));
}
