/* What the libFuzzer targets share. test_fuzz.py gives them their seeds, and runs them. */
#pragma once

#include <sys/mman.h>

#include "base/file.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/** A file with no name that holds those bytes, at its beginning. */
static inline int fuzz_file(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	if (fd < 0 || fd_write_all(fd, bytes, size) != 0 || lseek(fd, 0, SEEK_SET) != 0)
		abort();
	return fd;
}
