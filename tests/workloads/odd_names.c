/* Runs generated code under a name, and on a thread, that would upset a careless reader. It prints its map's
 * path. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#if defined(__aarch64__)
static const unsigned char count_down[] = { 0x00, 0x04, 0x00, 0xf1, 0xe1, 0xff,
					    0xff, 0x54, 0xc0, 0x03, 0x5f, 0xd6 };
#else
static const unsigned char count_down[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#endif

int main(void)
{
	prctl(PR_SET_NAME, "a;b\n\033[2Jc 1");
	char *code = mmap(NULL, sizeof(count_down), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	if (code == MAP_FAILED || !map)
		return 1;
	memcpy(code, count_down, sizeof(count_down));
	__builtin___clear_cache(code, code + sizeof(count_down));
	fprintf(map, "%lx %zx odd;<b>\"%%s%%n\"\033[2J\r\xff\\ 7\n", (unsigned long)code, sizeof(count_down));
	fclose(map);
	puts(path);

	while (clock() < CLOCKS_PER_SEC / 3)
		((void (*)(long))code)(1000000);
	return 0;
}
