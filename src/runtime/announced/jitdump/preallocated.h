/* Follows a jitdump of libjitsight's, whose threads fill it in place instead of making it longer. */
#pragma once

#include "runtime/common/tail_file.h"

/**
 * Stands in for tail_file_read, from the start of a record. It gives only records that will not change again,
 * and goes past one that is unfinished only if @p last.
 */
enum tail_file_result preallocated_read(struct tail_file *file, bool big_endian, bool last);
