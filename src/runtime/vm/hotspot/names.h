/* The JVM's spelling of names, turned into the programmer's. Each result is for the caller to free. */
#pragma once

#include "runtime/vm/hotspot/vm.h"

/** The text of a Symbol as UTF-8, or NULL. */
char *hotspot_symbol(const struct hotspot_vm *vm, uint64_t symbol);

/** The text of entry @p index of a constant pool, or NULL. */
char *hotspot_pool_symbol(const struct hotspot_vm *vm, uint64_t pool, uint64_t index);

/** "pkg.Class.method" for the class "pkg/Class", without the numbers that differ from run to run. */
char *hotspot_method_name(const char *class, const char *method);

/** "pkg.Class" for "pkg/Class", and "int[]" for "[I". */
char *hotspot_class_name(const char *class);

/** Appends the first type of a descriptor as Java source has it. @return The rest of the descriptor. */
const char *hotspot_put_type(struct buffer *text, const char *type);

/** Whether the JVM made this class for a lambda or a method reference. */
bool hotspot_is_lambda(const char *class);

/** "pkg/File.java", which is where source trees and source archives keep it. */
char *hotspot_source_path(const char *class, const char *file);

char *hotspot_text_from_utf16(const uint16_t *units, size_t count);
