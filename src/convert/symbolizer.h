/* Writes findings into a recording. Native and kernel frames get their names here, which is the slow part. */
#pragma once

#include "convert/record_batch.h"
#include "recording/writer.h"

struct journal;

struct journal *journal_create(void);
void journal_destroy(struct journal *journal);
DEFINE_SCOPED(journal);

/** Findings go to @p writer from now on. It is borrowed. */
void journal_begin(struct journal *journal, struct writer *writer);

/** @param last_period The recording before this one, while that is still open; else NULL. */
void journal_write(struct journal *journal, const struct findings *findings, struct writer *last_period);
