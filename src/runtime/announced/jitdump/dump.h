/* Follows one jitdump, and turns its records into claims. */
#pragma once

#include "runtime/runtime.h"

struct dump;

/** Takes @p fd over. NULL if the file is refused. */
struct dump *dump_open(struct target *target, int fd, const char *path);
void dump_destroy(struct dump *dump);

/** With @p last, nothing more will be written, so an unfinished record is searched for whole ones. */
void dump_read(struct dump *dump, bool last);
