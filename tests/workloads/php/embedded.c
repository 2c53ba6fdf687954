/* Runs the PHP code of its argument on a second thread, while the first stays busy. */
#include <pthread.h>
#include <stdio.h>

int php_embed_init(int argc, char **argv);
int zend_eval_string(const char *code, void *result, const char *name);

/* PHP's macros use this variable, so the linker moves it into the program. */
extern volatile char executor_globals[];

static void *run_php(void *code)
{
	setbuf(stdout, NULL);
	if (php_embed_init(0, NULL) == 0)
		zend_eval_string(code, NULL, "embedded");
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	if (argc != 2 || pthread_create(&thread, NULL, run_php, argv[1]) != 0)
		return 1;
	for (;;)
		(void)executor_globals[0];
}
