/* Sleeps beside the kernel's thread for an io_uring, which libuv also has. Prints "ready", or else why not.
 */
#include <linux/io_uring.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ .flags = IORING_SETUP_SQPOLL });
	printf(ring < 0 ? "io_uring: %m\n" : "ready\n");
	fflush(stdout);
	pause();
}
