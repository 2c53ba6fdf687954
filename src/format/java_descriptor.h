/* From types as Java's source spells them to descriptors, as class files do (JVMS 4.3). */
#pragma once

#include "base/buffer.h"

/* A valid descriptor, which tools show as "?". */
#define JAVA_UNKNOWN_TYPE "L?;"

/** Adds "[Ljava/util/Map;" for "java.util.Map[]". @return False, adding nothing, if @p type cannot be one. */
bool java_put_type(struct buffer *out, const char *type);

/**
 * The descriptor of a method of @p class, for the caller to free. Its return type is JAVA_UNKNOWN_TYPE, and
 * so is its one parameter if @p signature does not begin with a list such as "(String, int[])".
 */
char *java_method_descriptor(const char *class, const char *method, const char *signature);
