#include "arch/relocation.h"

#include <elf.h>

struct relocation_kind relocation_kind(uint32_t type)
{
	switch (type) {
	case R_AARCH64_ABS64:
	case R_AARCH64_PREL64:
		return (struct relocation_kind){ 8, type == R_AARCH64_PREL64 };
	case R_AARCH64_ABS32:
	case R_AARCH64_PREL32:
		return (struct relocation_kind){ 4, type == R_AARCH64_PREL32 };
	default:
		return (struct relocation_kind){ 0 };
	}
}
