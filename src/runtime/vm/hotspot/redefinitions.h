/*
 * When an agent redefines or retransforms a class, the JVM frees the old methods that are on no stack and in
 * no compiled code, without a collection. The next redefinition parses its class into that memory, but those
 * methods cannot run until it is complete. So an address passes from one running method to another only in
 * the course of two redefinitions, and the JVM counts them.
 */
#pragma once

#include "process/process.h"

struct hotspot_vm;

struct hotspot_redefinitions {
	uint64_t count_addr; // 0 if libjvm has no symbol for it.
	uint64_t count; // At the last look.
	uint64_t batch_count, batch_epoch; // Before any method was read in this batch.
	uint64_t last_ns, last_but_one_ns; // When those were noticed.
};

void hotspot_redefinitions_init(struct hotspot_vm *vm, struct image *libjvm, uint64_t bias);

/** The count from before this batch's reads. What was read under the same count has not been freed since. */
uint64_t hotspot_redefinitions_before_batch(struct hotspot_vm *vm);

/** Looks at the target, so that the count and the times cover all that has been read. */
void hotspot_redefinitions_poll(struct hotspot_vm *vm);
