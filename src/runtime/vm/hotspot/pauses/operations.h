/*
 * What the VM thread has stopped all Java threads for. The JVM always logs the start and the end of each such
 * operation in a small ring, for its crash reports. Times are those of the JVM: nanoseconds since it started.
 */
#pragma once

#include "runtime/vm/hotspot/vm.h"

enum { OPERATION_TEXT_SIZE = 64 };

#define OPERATION_RUNNING UINT64_MAX

struct hotspot_operation {
	enum operation_kind {
		OPERATION_OTHER,
		OPERATION_COLLECTION, // Or the first pause of a concurrent one.
		OPERATION_LATER_PAUSE, // Of a concurrent collection, whose cause it shares.
		OPERATION_G1_MARKING, // Remark or cleanup, for which the JVM gives no cause.
	} kind;
	uint64_t begin_ns, end_ns; // The end may be OPERATION_RUNNING.
	char name[OPERATION_TEXT_SIZE];
	char cause[OPERATION_TEXT_SIZE]; // "" if the log does not say, as before JDK 21.
	bool is_marked; // Its collection has a marker.
};

/* All zeroes is one with no log. */
struct hotspot_operations {
	struct hotspot_operation *items; // Oldest first.
	size_t count, capacity;

	bool of_shenandoah; // They are the parts of its operations in which all threads stood still.
	uint64_t ring_addr;
	double newest_s; // The time of the last message that was read.
};

/** @param log_addr Of a StringEventLog. If it is none, there will be no operations. */
void hotspot_operations_open(struct hotspot_operations *operations, struct memory *memory, uint64_t log_addr);

/** Adds and ends operations by the messages that are new. Those that the ring has lost are left out. */
void hotspot_operations_read(struct hotspot_operations *operations, struct memory *memory);

/** Removes those that had ended by then. */
void hotspot_operations_drop_until(struct hotspot_operations *operations, uint64_t time_ns);
