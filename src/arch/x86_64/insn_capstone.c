/* Stands in for Zydis, which has no static library on Debian. It is slower, and knows little of AVX-512. */
#include <capstone/capstone.h>
#include <pthread.h>
#include <string.h>

#include "arch/insn.h"

enum { LONG_SIZE = 4, POINTER_SIZE = 8 };

/* Each thread has a handle of its own: with a shared one, a busy scribe would hold up the unwinding. */
static pthread_key_t handle_key;

static void close_handle(void *pointer)
{
	cs_close(&(csh){ (csh)pointer });
}

static bool disassemble(const uint8_t *bytes, size_t size, uint64_t address, cs_insn *decoded_out)
{
	csh handle = (csh)pthread_getspecific(handle_key);
	if (!handle && cs_open(CS_ARCH_X86, CS_MODE_64, &handle) == CS_ERR_OK) {
		cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
		pthread_setspecific(handle_key, (void *)handle);
	}
	return handle && cs_disasm_iter(handle, &bytes, &size, &address, decoded_out);
}

/* Capstone sorts tables that all handles share when it first decodes, and takes no lock. */
static void prepare(void)
{
	static const uint8_t xor_eax_eax[] = { 0x31, 0xc0 };

	cs_detail detail;
	pthread_key_create(&handle_key, close_handle);
	disassemble(xor_eax_eax, sizeof(xor_eax_eax), 0, &(cs_insn){ .detail = &detail });
}

static bool is_relative_branch(const cs_insn *decoded)
{
	return memchr(decoded->detail->groups, X86_GRP_BRANCH_RELATIVE, decoded->detail->groups_count);
}

static enum insn_flow flow_of(const cs_insn *decoded)
{
	switch (decoded->id) {
	case X86_INS_NOP:
		return FLOW_NOP;
	case X86_INS_CALL:
	case X86_INS_LCALL:
		return FLOW_CALL;
	case X86_INS_JMP:
	case X86_INS_LJMP:
		return FLOW_JUMP;
	case X86_INS_RET:
	case X86_INS_RETF:
		return FLOW_RETURN;
	case X86_INS_INT3:
	case X86_INS_HLT:
	case X86_INS_UD2:
		return FLOW_TRAP;
	default:
		return is_relative_branch(decoded) ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static const cs_x86_op *operand_of(const cs_x86 *x86, x86_op_type type)
{
	for (unsigned i = 0; i < x86->op_count; i++) {
		if (x86->operands[i].type == type)
			return &x86->operands[i];
	}
	return NULL;
}

static void mark_address(struct insn *insn, unsigned offset, unsigned size)
{
	if (offset + size <= insn->size)
		memset(insn->address_bits + offset, 0xff, size);
}

static void find_address(const cs_insn *decoded, struct insn *insn)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	const cs_x86_op *memory = operand_of(x86, X86_OP_MEM), *immediate = operand_of(x86, X86_OP_IMM);
	unsigned immediate_at = x86->encoding.imm_offset,
		 immediate_size = immediate ? insn->size - immediate_at : 0;
	bool takes_address = decoded->id == X86_INS_MOV || decoded->id == X86_INS_MOVABS ||
			     decoded->id == X86_INS_PUSH || decoded->id == X86_INS_CMP;

	if (immediate && is_relative_branch(decoded)) {
		insn->target = (uint64_t)immediate->imm;
		mark_address(insn, immediate_at, immediate_size);
	} else if (memory && (memory->mem.base == X86_REG_RIP || memory->mem.base == X86_REG_INVALID)) {
		insn->constant_is_relative = memory->mem.base == X86_REG_RIP;
		insn->constant = (uint64_t)memory->mem.disp +
				 (insn->constant_is_relative ? decoded->address + insn->size : 0);
		mark_address(insn, x86->encoding.disp_offset,
			     x86->encoding.modrm_offset ? LONG_SIZE : POINTER_SIZE);
	} else if (immediate && immediate_at && immediate_size >= LONG_SIZE && takes_address) {
		bool narrow = immediate->size == LONG_SIZE && decoded->id != X86_INS_PUSH;
		insn->constant = narrow ? (uint32_t)immediate->imm : (uint64_t)immediate->imm;
		mark_address(insn, immediate_at, immediate_size);
	}
}

bool insn_decode_x86_64_by_capstone(const uint8_t *bytes, size_t size, uint64_t address,
				    struct insn *insn_out)
{
	static pthread_once_t prepared = PTHREAD_ONCE_INIT;

	pthread_once(&prepared, prepare);
	cs_detail detail;
	cs_insn decoded = { .detail = &detail };
	if (!disassemble(bytes, size, address, &decoded) || decoded.size > INSN_MAX_SIZE)
		return false;

	*insn_out = (struct insn){ (uint8_t)decoded.size, (uint8_t)decoded.size, flow_of(&decoded) };
	if (insn_out->flow != FLOW_NOP)
		find_address(&decoded, insn_out);
	return true;
}
