/* Compiles, runs and frees patterns in turn. Each has a caller of its own, via_K, and PCRE2 announces
 * nothing. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char text[100000];

static inline __attribute__((always_inline)) void run_pattern(const char *pattern, clock_t life)
{
	int error;
	PCRE2_SIZE offset;
	pcre2_code *code =
		pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
	if (!code || pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) != 0)
		exit(1);
	pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
	for (clock_t end = clock() + life; clock() < end;)
		pcre2_jit_match(code, (PCRE2_SPTR)text, sizeof(text), 0, 0, match, NULL);
	pcre2_match_data_free(match);
	pcre2_code_free(code);
}

#define VIA(k, pattern) \
	__attribute__((noipa)) static void via_##k(clock_t life) \
	{ \
		run_pattern(pattern, life); \
	}
VIA(0, "(a|b){3}[x-z]|q")
VIA(1, "[a-f]{2,5}?(\\d|-)+")
VIA(2, "(?i)(ab|ac|a){1,4}\\b\\W")
VIA(3, "(\\w)\\1(?=[A-Z]|\\s)")

int main(int argc, char **argv)
{
	static void (*const vias[])(clock_t) = { via_0, via_1, via_2, via_3 };

	if (argc != 3)
		return 2;
	memset(text, 'a', sizeof(text));
	for (long round = 0; round < strtol(argv[1], NULL, 10); round++)
		vias[round % 4](strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000));
	return 0;
}
