#include "base/shared.h"

void shared_init(struct shared *shared)
{
	static atomic_uint_least64_t last_serial;

	atomic_init(&shared->holders, 1);
	shared->serial = atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed) + 1;
}
