/* For a build without a decoder. */
#include "arch/insn.h"
#include "base/macros.h"

bool insn_can_decode(UNUSED unsigned machine)
{
	return false;
}

bool insn_decode(UNUSED unsigned machine, UNUSED const uint8_t *bytes, UNUSED size_t size,
		 UNUSED uint64_t address, UNUSED struct insn *insn_out)
{
	return false;
}
