/* What tells a Java method from others of its name. Each result is for the caller to free. */
#pragma once

#include "runtime/vm/hotspot/vm.h"

/** "(int[], String)" for the descriptor "([ILjava/lang/String;)V". */
char *hotspot_parameters(const char *descriptor);

/**
 * The parameters of the method whose ConstMethod is at @p body, or NULL. All lambdas of a class have one
 * name, so theirs go on to the method that implements them: "(int) -> App.lambda$main$0".
 */
char *hotspot_signature(const struct hotspot_vm *vm, uint64_t body, const char *class_name);

/* A method as a constant pool refers to it, in the JVM's spelling. It owns its strings. */
struct hotspot_method_ref {
	char *class, *name, *descriptor;
	bool in_interface;
};

/** False unless entry @p index is such a reference, and can be read. */
bool hotspot_method_ref_read(const struct hotspot_vm *vm, uint64_t pool, uint32_t index,
			     struct hotspot_method_ref *ref_out);
void hotspot_method_ref_deinit(struct hotspot_method_ref *ref);
