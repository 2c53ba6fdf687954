/*
 * Some programs move their text to anonymous memory, to get huge pages. A page there is still its file's if
 * it has the address that the file was loaded for, and the file's bytes.
 */
#pragma once

#include "process/mapped_file.h"

/** Turns what proves to be moved text back into mappings of its file, and shows @p visit each of those. */
void moved_text_restore(struct image_cache *cache, struct process *process,
			void (*visit)(void *context, const struct mapping *mapping), void *context);

/** Moved text may be writable, so each sample's page is given up if the code at @p pc has changed. */
void moved_text_check(struct process *process, uint64_t pc);
