/* A typed, growing array. All zeroes is an empty one. Growing moves the items. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

#define VEC(type) \
	struct { \
		__typeof__(type) *items; \
		size_t count, capacity; \
	}

NEVER_NULL void *vec_grow_(void *items, size_t *capacity, size_t needed, size_t item_size);

#define vec_reserve(vec, needed) \
	((needed) <= (vec)->capacity && (vec)->items \
		 ? (void)0 \
		 : (void)((vec)->items = \
				  vec_grow_((vec)->items, &(vec)->capacity, needed, sizeof(*(vec)->items))))

/* The item is evaluated first, so it may refer to the vector. */
#define vec_push(vec, ...) \
	do { \
		__typeof__(*(vec)->items) pushed_ = (__VA_ARGS__); \
		vec_reserve(vec, (vec)->count + 1); \
		(vec)->items[(vec)->count++] = pushed_; \
	} while (0)

/* Replaces @p removed items at index @p at with room for @p added, and gives a pointer to that room. */
#define vec_splice(vec, at, removed, added) \
	({ \
		size_t at_ = (at), removed_ = (removed), added_ = (added); \
		vec_reserve(vec, (vec)->count - removed_ + added_); \
		memmove((vec)->items + at_ + added_, (vec)->items + at_ + removed_, \
			((vec)->count - at_ - removed_) * sizeof(*(vec)->items)); \
		(vec)->count += added_ - removed_; \
		(vec)->items + at_; \
	})

/* Grows to at least @p wanted items; new ones are zero. */
#define vec_extend_to(vec, wanted) \
	do { \
		size_t old_ = (vec)->count, wanted_ = (wanted); \
		if (wanted_ > old_) \
			memset(vec_splice(vec, old_, 0, wanted_ - old_), 0, \
			       (wanted_ - old_) * sizeof(*(vec)->items)); \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))
#define vec_sort(vec, compare) \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their argument. */

/* Declares @p item as a pointer to each item in turn. */
#define vec_for_each(item, vec) \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

/* Binary search: the number of leading items for which @p condition, an expression in @p item, holds. */
#define vec_partition_point(vec, item, condition) \
	({ \
		size_t low_ = 0, high_ = (vec)->count; \
		while (low_ < high_) { \
			__auto_type item = &(vec)->items[low_ + (high_ - low_) / 2]; \
			if (condition) \
				low_ = (size_t)(item - (vec)->items) + 1; \
			else \
				high_ = (size_t)(item - (vec)->items); \
		} \
		low_; \
	})

/* NOLINTEND(bugprone-macro-parentheses) */

/* A local vector that is freed when it leaves scope; its first member is the pointer. */
#define AUTO_VEC(type) AUTO_FREE VEC(type)

/** For vec_sort, qsort and bsearch. */
static inline int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
