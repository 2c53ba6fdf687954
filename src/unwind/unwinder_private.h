#pragma once

#include "unwind/unwinder.h"

struct ranked_stepper {
	struct stepper *stepper;
	size_t rank;
};

struct unwinder {
	struct process *process;
	const struct timeline *timeline;
	VEC(struct ranked_stepper) steppers;
	struct function *marks[MARK_COUNT];
};
