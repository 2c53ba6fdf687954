/* Takes exactly as many page faults in touch as its argument says, a few each millisecond. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) static void touch(volatile char *page)
{
	*page = 1;
}

int main(int argc, char **argv)
{
	size_t size = (size_t)getpagesize();
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		touch(page);
		madvise(page, size, MADV_DONTNEED);
		if (left % 4 == 0)
			usleep(1000);
	}
	return 0;
}
