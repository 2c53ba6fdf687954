/* Java methods by the address of their Method object: names and line tables, cached. */
#pragma once

#include "runtime/vm/hotspot/vm.h"

struct line_start {
	uint32_t bci, line;
};

struct hotspot_method {
	struct hotspot_validity validity;
	uint64_t redefinitions; // The JVM's count of them, when this was last found in place.
	struct function *function;
	uint64_t pool; // The address of its constants, which are new in each version of its class.
	uint64_t bytecodes; // Their address.
	uint32_t bytecode_size; // 0 for a native method.
	VEC(struct line_start) lines; // By bci.
};

/**
 * The method that was at @p address for a sample of @p time_ns, or NULL if that cannot be told.
 * Like the result of hotspot_method_now, it is valid until the next call.
 */
const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm, uint64_t address, uint64_t time_ns);

/** The method that is at @p address, as code that still exists refers to it. */
const struct hotspot_method *hotspot_method_now(struct hotspot_vm *vm, uint64_t address, uint64_t time_ns);

/** The source line of a bytecode index, or 0. */
uint32_t hotspot_method_line(const struct hotspot_method *method, uint32_t bci);

/* Whether a compiler has failed on a method, has compiled it too often, or was told to leave it alone. */
struct hotspot_bans {
	bool by_c1, by_c2;
};

struct hotspot_bans hotspot_method_bans(const struct hotspot_vm *vm, uint64_t address);

/** Drops the methods that are idle at @p now_ns; UINT64_MAX drops all. */
void hotspot_methods_expire(struct hotspot_vm *vm, uint64_t now_ns);
