/* Finding the functions that a user means. */
#pragma once

#include "base/json.h"
#include "profile/tally.h"

/* Indexes of a profile's functions. */
struct function_list {
	uint32_t *items;
	size_t count, capacity;
};

#define AUTO_FUNCTION_LIST AUTO_FREE struct function_list

enum function_order { ORDER_BY_SELF, ORDER_BY_TOTAL };

/** All that have samples, hottest first. */
struct function_list functions_sampled(const struct tally *tally, enum function_order order);

/**
 * The sampled functions whose name, name and signature, or place is exactly @p text, or else those
 * that have that FILE:LINE inside, or else those that match it as a pattern; hottest first. Fails with near
 * names if none does.
 */
struct error *functions_find(const struct tally *tally, const char *text, struct function_list *found_out);

/** The same among the functions that markers are about, which need not have samples. */
bool functions_find_marked(const struct tally *tally, const char *text, struct function_list *found_out);

/**
 * Where a function is from, in short: "file.c:12", with the column if a namesake shares the line, else the
 * name of its module, else "". The caller frees it.
 */
char *function_place(const struct profile_function *function);

/** Adds the name, signature, file, line, column, module and origin as members of the open object. */
void function_write_json(const struct profile_function *function, struct json *json);

/** Likewise adds "function", "file" and "line", which are empty for PROFILE_NONE. */
void frame_write_json(const struct profile *profile, struct profile_frame frame, struct json *json);

/** Likewise adds "self" and "total". */
void cost_write_json(struct cost cost, struct json *json);
