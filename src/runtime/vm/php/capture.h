/* Copies and names the frames of a PHP that stands still. */
#pragma once

#include "capture/plan.h"
#include "runtime/vm/php/frames.h"

/** Of struct php_frame, innermost first. */
extern const struct attachment_type php_frames_type;

void php_publish_reader(struct capture_plan *plan, const struct php_vm *vm);
