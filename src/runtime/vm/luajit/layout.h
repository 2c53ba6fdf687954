/* How LuaJIT's structures are laid out: the rows of fields.def, each as LJ_NAME. */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
#define FIELD(name, value) LJ_##name = (value),
#include "runtime/vm/luajit/fields.def"
#undef FIELD
};

/* A frame's base is its first slot. The two slots below that hold its closure and its link. */
enum { LJ_SLOT = 8, LJ_FRAME_HEAD = 2 * LJ_SLOT, LJ_INSTRUCTION = 4 };

/* A field of a copied structure. */
#define LJ_GET(type, bytes, offset) \
	({ \
		type field_; \
		memcpy(&field_, (const uint8_t *)(bytes) + (offset), sizeof(field_)); \
		field_; \
	})

static inline uint64_t lua_pointer(uint64_t value)
{
	return value & ((UINT64_C(1) << LJ_POINTER_BITS) - 1);
}

/** The object that a value refers to, or 0 if it has another type. */
static inline uint64_t lua_object(uint64_t value, unsigned type)
{
	return ~value >> LJ_POINTER_BITS == type ? lua_pointer(value) : 0;
}

/* One bytecode. Its operand d is b and c together. */
struct lua_instruction {
	uint8_t op, a;
	union {
		struct {
			uint8_t c, b;
		};
		uint16_t d;
	};
};
