/* Copies both stacks of a Ruby thread that stands still. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/ruby/machine.h"
#include "runtime/vm/ruby/names.h"

struct ruby {
	struct runtime runtime;
	struct target *target;
	struct ruby_vm vm;
	struct ruby_machine machine;
	struct ruby_names names;
	uint64_t object_class_addr; // Of the variable rb_cObject.
	bool checked;
	unsigned failed_checks;
};

struct ruby_sample {
	struct ruby_frames frames;
	bool whole; // Those are all its control frames.
	struct machine_stack machine;
};

static inline struct ruby *ruby_of(struct stepper *stepper)
{
	return container_of(stepper, struct ruby, runtime.stepper);
}

void ruby_capture(struct stepper *stepper, struct walk *walk);

/** What was captured, if anything. Its lists are the sample's own, and must not change. */
struct ruby_sample ruby_captured(const struct sample_event *sample);
