/* The functions of an image as code versions, to be stored and shown just as generated code is. */
#pragma once

#include "native/image.h"

/**
 * The function around @p elf_vaddr, with lines and inlined calls but without bytes. One with no symbol is
 * named after its file and address. It lives until the next call. Only one thread may call this.
 * @param now_ns Those that have not been asked for in minutes are forgotten.
 */
struct code *image_code_at(struct image *image, uint64_t elf_vaddr, uint64_t now_ns);

/** The name that such code would have, for the caller to free, or NULL unless a function begins there. */
char *image_name_of_entry(struct image *image, uint64_t elf_vaddr);
