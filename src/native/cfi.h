/* Steps to a caller by DWARF call frame information. libdw finds the rows, and a cache keeps them. */
#pragma once

#include "arch/regs.h"
#include "native/image.h"

struct cfi;
struct cfi_row;

/** The image's own, which lives as long as it does, or NULL. Only one thread may use it. */
struct cfi *image_cfi(struct image *image);

/** For a JIT's bare .eh_frame, which is copied. */
struct cfi *cfi_from_eh_frame(const uint8_t *bytes, size_t size, uint64_t address);
void cfi_destroy(struct cfi *cfi);

/** NULL if nothing describes @p address. */
const struct cfi_row *cfi_find(struct cfi *cfi, uint64_t address);

enum cfi_result {
	CFI_CALLER,
	CFI_INTERRUPTED, // It was a signal frame: the new pc is not a return address.
	CFI_OUTERMOST,
	CFI_FAILED,
};

struct stack_reader {
	bool (*read)(void *context, uint64_t remote_addr, uint64_t *value_out);
	void *context;
};

/** Changes @p regs only if it finds a caller. */
enum cfi_result cfi_step(const struct cfi_row *row, struct stack_reader stack, struct regs *regs);

/** The stack pointer of a frame whose @p fp points at where it saved its caller's; 0 if unknown. */
uint64_t cfi_sp_from_fp(const struct cfi_row *row, uint64_t fp);
