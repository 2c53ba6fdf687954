/* The few sequences that unwinding and discovery know by sight. */
#include "arch/aarch64/decode.h"
#include "base/cursor.h"
#include "base/macros.h"

enum { MAX_STUB_SIZE = 32 };

static bool decode_last(const uint8_t *bytes, size_t size, uint64_t end, struct a64 *insn_out)
{
	return size >= A64_SIZE && a64_decode(bytes + size - A64_SIZE, A64_SIZE, end - A64_SIZE, insn_out);
}

bool insn_ends_with_call(const uint8_t *bytes, size_t size)
{
	struct a64 insn;
	return decode_last(bytes, size, 0, &insn) && insn.flow == FLOW_CALL;
}

uint64_t insn_last_call_target(const uint8_t *bytes, size_t size, uint64_t end)
{
	struct a64 insn;
	bool found = decode_last(bytes, size, end, &insn) && insn.flow == FLOW_CALL && a64_is_direct(&insn);
	return found ? insn.value : 0;
}

/* adrp, ldr, add and br; but longer with a landing pad or authentication, and padded with nops. */
struct plt_stub insn_plt_stub(const uint8_t *bytes, size_t size, uint64_t address, UNUSED size_t entry_size)
{
	struct plt_stub stub = { 0 };
	struct insn insn;
	for (bool jumped = false; stub.size < MIN(size, MAX_STUB_SIZE); stub.size += insn.size) {
		if (!insn_decode_aarch64(bytes + stub.size, size - stub.size, address + stub.size, &insn) ||
		    (jumped && insn.flow != FLOW_NOP))
			break;
		if (insn.constant_is_relative)
			stub.slot = insn.constant;
		jumped |= insn.flow == FLOW_JUMP;
	}
	stub.size = MAX(stub.size, A64_SIZE);
	return stub;
}

bool insn_is_data(const uint8_t *bytes, size_t size)
{
	struct a64 insn;
	return !a64_decode(bytes, size, 0, &insn);
}

bool insn_is_prologue(const uint8_t *bytes, size_t size)
{
	static const uint32_t paciasp = 0xd503233f, pacibsp = 0xd503237f, bti_c = 0xd503245f;
	static const uint32_t pair_mask = 31 << 10 | 31, fp_and_lr = 30 << 10 | 29;

	struct cursor input = cursor_over(bytes, size);
	uint32_t word = cursor_u32(&input);

	// Long stretches are searched, so the two registers are compared before anything is decoded.
	struct a64 insn;
	return word == paciasp || word == pacibsp || word == bti_c ||
	       ((word & pair_mask) == fp_and_lr && a64_decode(bytes, size, 0, &insn) &&
		insn.op == A64_STORE && insn.regs[0] == A64_FP && insn.regs[1] == A64_LR &&
		insn.writeback < 0);
}

/* The vDSO's trampoline has no unwind data, as the kernel expects unwinders to know it by these two. */
bool insn_is_signal_return(const uint8_t *bytes, size_t size)
{
	static const uint32_t mov_x8_rt_sigreturn = 0xd2801168, svc = 0xd4000001;

	struct cursor input = cursor_over(bytes, size);
	return cursor_u32(&input) == mov_x8_rt_sigreturn && cursor_u32(&input) == svc;
}
