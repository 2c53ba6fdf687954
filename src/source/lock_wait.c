#include "source/lock_wait.h"

void lock_wait_deinit(struct lock_wait *wait)
{
	free(wait->name);
	free(wait->holder);
	*wait = (struct lock_wait){ 0 };
}

static void deinit_item(void *wait)
{
	lock_wait_deinit(wait);
}

const struct attachment_type lock_wait_type = { sizeof(struct lock_wait), deinit_item };
