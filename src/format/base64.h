/* Base64 with padding, as in RFC 4648. */
#pragma once

#include <stddef.h>

/** The caller frees it. */
char *base64_encode(const void *bytes, size_t size);
