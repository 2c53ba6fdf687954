/* The few language extensions that the whole program shares. */
#pragma once

#include <stddef.h>
#include <sys/param.h> // MIN and MAX

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* A pointer that is given to TYPE_destroy when it leaves scope. DEFINE_SCOPED(TYPE) allows it. */
#define SCOPED(type) __attribute__((cleanup(type##_release))) struct type *
#define DEFINE_SCOPED_WITH(type, destroy) \
	static inline void type##_release(struct type **guarded) \
	{ \
		if (*guarded) \
			destroy(*guarded); \
	} \
	struct type
#define DEFINE_SCOPED(type) DEFINE_SCOPED_WITH(type, type##_destroy)

/* A value whose address is given to @p deinit when it leaves scope. */
#define CLEANUP(deinit) __attribute__((cleanup(deinit)))

/* Hands a guarded pointer over, leaving NULL so that the guard does nothing. */
#define TAKE(pointer) \
	({ \
		__auto_type taken_ = (pointer); \
		(pointer) = NULL; \
		taken_; \
	})

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
