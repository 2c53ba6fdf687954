/* The few instructions that are known by their bytes, with no decoder. */
#include <string.h>

#include "arch/insn.h"
#include "base/macros.h"

enum { CALL_DIRECT = 0xe8, GROUP_5 = 0xff, GROUP_5_CALL = 2 };

/* The length of an indirect call without its prefixes, or 0. */
static size_t indirect_call_size(const uint8_t *bytes, size_t size)
{
	unsigned mod = bytes[1] >> 6, reg = bytes[1] >> 3 & 7, base = bytes[1] & 7;
	bool has_sib = mod != 3 && base == 4;
	if (bytes[0] != GROUP_5 || reg != GROUP_5_CALL || (has_sib && size < 3))
		return 0;
	if (has_sib)
		base = bytes[2] & 7;
	size_t displacement = mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0;
	return 2 + has_sib + displacement;
}

bool insn_ends_with_call(const uint8_t *bytes, size_t size)
{
	if (size >= 5 && bytes[size - 5] == CALL_DIRECT)
		return true;
	for (size_t length = 2; length <= 7 && length <= size; length++) {
		if (indirect_call_size(bytes + size - length, length) == length)
			return true;
	}
	return false;
}

static uint64_t plt_slot(const uint8_t *bytes, size_t size, uint64_t address)
{
	const uint8_t *jump =
		memmem(bytes, size, "\xff\x25", 2); // jmp *slot(%rip), after any endbr64 or prefix.
	if (!jump || jump + 6 > bytes + size)
		return 0;
	int32_t distance;
	memcpy(&distance, jump + 2, sizeof(distance));
	return address + (uint64_t)(jump + 6 - bytes) + (uint64_t)distance;
}

struct plt_stub insn_plt_stub(const uint8_t *bytes, size_t size, uint64_t address, size_t entry_size)
{
	enum { MIN_SIZE = 8, USUAL_SIZE = 16, MAX_SIZE = 32 };
	size = MIN(size, entry_size >= MIN_SIZE && entry_size <= MAX_SIZE ? entry_size : USUAL_SIZE);
	return (struct plt_stub){ size, plt_slot(bytes, size, address) };
}

bool insn_is_data(const uint8_t *bytes, size_t size)
{
	return !size || bytes[0] == 0; // An addition to a byte, which compilers all but never emit.
}

bool insn_is_prologue(const uint8_t *bytes, size_t size)
{
	// push rbp, and both encodings of mov rbp,rsp.
	return size >= 4 &&
	       (memcmp(bytes, "\x55\x48\x89\xe5", 4) == 0 || memcmp(bytes, "\x55\x48\x8b\xec", 4) == 0);
}

uint64_t insn_last_call_target(const uint8_t *bytes, size_t size, uint64_t end)
{
	int32_t distance;
	if (size < 5 || bytes[size - 5] != CALL_DIRECT)
		return 0;
	memcpy(&distance, bytes + size - sizeof(distance), sizeof(distance));
	return end + (uint64_t)distance;
}

bool insn_is_signal_return(const uint8_t *bytes, size_t size)
{
	// mov rax, SYS_rt_sigreturn; syscall
	static const uint8_t trampoline[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

	return size >= sizeof(trampoline) && memcmp(bytes, trampoline, sizeof(trampoline)) == 0;
}
