/*
 * Writes a JDK Flight Recorder file of one chunk. Such a file declares its own types. It then holds events,
 * and for some types a pool of constants, which events and other constants refer to by id.
 */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/intern.h"

/* The ids of the types that every file has. The caller's own follow them. */
enum {
	JFR_BOOLEAN = 2,
	JFR_INT,
	JFR_LONG,
	JFR_STRING,
	JFR_CONTENT_TYPE,
	JFR_LABEL,
	JFR_CATEGORY,
	JFR_TIMESTAMP,
	JFR_TIMESPAN,
	JFR_DATA_AMOUNT,
	JFR_MEMORY_ADDRESS,
	JFR_FIRST_OWN_TYPE,
};

enum jfr_unit {
	JFR_NO_UNIT,
	JFR_TIME, // Nanoseconds since the chunk's start.
	JFR_DURATION, // Nanoseconds.
	JFR_EPOCH_MS,
	JFR_DURATION_MS,
	JFR_BYTES,
	JFR_ADDRESS,
};

enum { JFR_MAX_FIELDS = 12, JFR_MAX_CATEGORIES = 3 };

/* What a file has for an int that is not known, and for a long that does not apply. */
#define JFR_UNKNOWN_INT UINT32_MAX
#define JFR_NO_LONG (UINT64_C(1) << 63)

/* One of the caller's types is stored as the id of a constant, or 0 for null; but in an array, in full. */
struct jfr_field {
	const char *name;
	unsigned type;
	const char *label;
	enum jfr_unit unit;
	bool is_array;
};

struct jfr_type {
	const char *name, *label;
	const char *categories[JFR_MAX_CATEGORIES]; // From the outermost. Only events have any.
	struct jfr_field fields[JFR_MAX_FIELDS]; // Readers take an event's first for its time.
	const char *const *choices; // NULL, or its whole pool, with ids from 0 and ending with NULL.

	/*
	 * Readers show its one string in its place. async-profiler's converter takes that only as UTF-8, in
	 * which the JDK reads "" as null until it has met another. So the first constant must not be empty.
	 */
	bool is_simple;
};

/* Of a field: the text for a string, where it may be NULL, and otherwise the number. */
struct jfr_value {
	uint64_t number;
	const char *text;
};

struct jfr_writer {
	const struct jfr_type *types; // By id; those before JFR_FIRST_OWN_TYPE are not read.
	unsigned type_count;
	struct intern_table *pools; // By type.
	struct buffer events, scratch;
	size_t constants_size;
};

struct jfr_writer jfr_writer_of(const struct jfr_type *types, unsigned type_count);
void jfr_writer_deinit(struct jfr_writer *writer);

#define AUTO_JFR_WRITER CLEANUP(jfr_writer_deinit) struct jfr_writer

/* A value for each field. Those left out at the end are 0 or null. */
#define JFR_VALUES(...) ((const struct jfr_value[JFR_MAX_FIELDS]){ __VA_ARGS__ })

void jfr_add_event(struct jfr_writer *writer, unsigned type, const struct jfr_value *values);

/** @return Its id, which equal constants share. */
uint32_t jfr_add_constant(struct jfr_writer *writer, unsigned type, const struct jfr_value *values);

/** The same for a type with an array, which the caller encodes: its length, and then its items. */
uint32_t jfr_add_encoded_constant(struct jfr_writer *writer, unsigned type, const struct buffer *encoded);
void jfr_put_number(struct buffer *out, uint64_t number);

/** Of the events and constants so far: a little less than the file will have. */
static inline size_t jfr_size(const struct jfr_writer *writer)
{
	return writer->events.count + writer->constants_size;
}

/** Writes from front to back, so @p out may be a pipe. */
void jfr_write(const struct jfr_writer *writer, uint64_t start_wall_ns, uint64_t duration_ns, FILE *out);
