#include "arch/x86_64/decode.h"

#include "base/cursor.h"
#include "base/macros.h"

enum { MAX_SIZE = 15 };
enum { RAX, RDX, RCX, RBX, RSI, RDI, R11 = 11 };
enum { REX = 0x40, REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1 };
enum { MAP_0F = 0x100, MAP_0F38 = 0x200, MAP_0F3A = 0x300 }; // Added to the last byte of an opcode.

/*
 * What follows each opcode of the first two maps. A capital has a ModRM byte first, and M has only that.
 *   b, w, l, q  an immediate of 1, 2, 4 or 8 bytes     z  one of 2 or 4, by the operands' width
 *   .  nothing   +  a prefix   -  no instruction       v  one of 2, 4 or 8, likewise
 */
// clang-format off
static const char formats[] =
	"MMMMbz--MMMMbz--" "MMMMbz--MMMMbz--" "MMMMbz+-MMMMbz+-" "MMMMbz+-MMMMbz+-" // 00
	"++++++++++++++++" "................" "---M++++zZbB...." "bbbbbbbbbbbbbbbb" // 40
	"BZ-BMMMMMMMMMMMM" "..........-....." "qqqq....bz......" "bbbbbbbbvvvvvvvv" // 80
	"BBw.--BZ-.w..b-." "MMMM---.MMMMMMMM" "bbbbbbbbll-b...." "+.++..BZ......MM" // c0
	"MMMM-.....-.-M.B" "MMMMMMMMMMMMMMMM" "MMMM----MMMMMMMM" "......-.--------" // 0f 00
	"MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "BBBBMMM.MMMMMMMM" // 0f 40
	"llllllllllllllll" "MMMMMMMMMMMMMMMM" "...MBM--...MBMMM" "MMMMMMMMMMBMMMMM" // 0f 80
	"MMBMBBBM........" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM"; // 0f c0

/*
 * The general registers that each of them may set. A capital sets only a byte.
 *   r, m  ModRM's reg or r/m     o  the one in the opcode     a  rax              s  those of a string
 *   x     both                   c  r/m and rax               d  rax and rdx      *  see clobbered_by()
 */
static const char results[] =
	"MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa.........." // 00
	"................" "........oooooooo" "...r.....r.rssss" "................" // 40
	"Mm.m..XxMmRrmr.m" "********ad.....a" "aa..ssss..ssssss" "OOOOOOOOoooooooo" // 80
	"Mm....Mm........" "MmMm...a........" "sss.aa......aa.." "......Mm......Mm" // c0
	".*rr.*.........." "................" "............rr.." ".d.d............" // 0f 00
	"rrrrrrrrrrrrrrrr" "r..............." "................" "..............*." // 0f 40
	"................" "MMMMMMMMMMMMMMMM" "..*.mm.....mmm.r" "Cc.m..rrr.mmrrrr" // 0f 80
	"Xx...r.*oooooooo" ".......r........" "................" "................"; // 0f c0
// clang-format on

/* The fields of an instruction that struct x64 has no place for. */
struct encoding {
	unsigned opcode;
	uint8_t rex; // Also the same bits of a VEX or EVEX prefix.
	bool has_66, has_67, has_f3, has_lock, has_vex;
	uint8_t vex_reg;
	uint8_t variant; // ModRM's middle field, which tells apart the instructions that share an opcode.
	uint8_t reg, rm; // As operands.
};

static uint8_t register_of(unsigned low_bits, bool extended)
{
	static const uint8_t first_eight[] = { RAX, RCX, RDX, RBX, X64_SP, X64_FP, RSI, RDI };

	return extended ? 8 + (low_bits & 7) : first_eight[low_bits & 7];
}

static void read_vex(struct cursor *input, uint8_t prefix, struct encoding *code)
{
	enum { EVEX = 0x62, SHORT_VEX = 0xc5 };
	uint8_t first = cursor_u8(input), second = prefix == SHORT_VEX ? first & 0x7f : cursor_u8(input);
	unsigned map = prefix == SHORT_VEX ? 1 : first & (prefix == EVEX ? 7 : 31);
	if (prefix == EVEX)
		cursor_u8(input);
	code->rex = REX | (second >> 4 & REX_W) | (~first >> 5 & (prefix == SHORT_VEX ? REX_R : 7));
	code->has_vex = true;
	code->has_f3 = (second & 3) == 2;
	code->vex_reg = register_of(~second >> 3, ~second & 0x40);
	code->opcode = map << 8 | cursor_u8(input);
	input->overrun |= prefix == EVEX && (first & 8 || !(second & 4)); // Reserved bits.
	input->overrun |= !map || map > (prefix == EVEX ? 6 : 3);
}

static void read_opcode(struct cursor *input, struct encoding *code, struct x64 *insn)
{
	uint8_t byte;
	for (;; code->rex = (byte & 0xf0) == REX ? byte : 0) {
		byte = cursor_u8(input);
		if (formats[byte] != '+')
			break;
		insn->has_index |= byte == 0x64 || byte == 0x65; // fs, gs
		code->has_66 |= byte == 0x66;
		code->has_67 |= byte == 0x67;
		code->has_f3 |= byte == 0xf3;
		code->has_lock |= byte == 0xf0;
	}

	code->opcode = byte == 0x0f ? MAP_0F | cursor_u8(input) : byte;
	if (code->opcode == (MAP_0F | 0x38) || code->opcode == (MAP_0F | 0x3a))
		code->opcode = (code->opcode & 2 ? MAP_0F3A : MAP_0F38) | cursor_u8(input);
	else if (byte == 0x62 || byte == 0xc4 || byte == 0xc5)
		read_vex(input, byte, code);
}

static struct x64_number read_number(struct cursor *input, const uint8_t *start, uint8_t size)
{
	uint8_t at = (uint8_t)(input->next - start);
	int64_t value = size == 1   ? (int8_t)cursor_u8(input)
			: size == 2 ? cursor_u16(input)
			: size == 4 ? (int32_t)cursor_u32(input)
			: size == 8 ? (int64_t)cursor_u64(input)
				    : 0;
	return (struct x64_number){ value, at, size };
}

static void read_modrm(struct cursor *input, const uint8_t *start, struct encoding *code, struct x64 *insn)
{
	enum { NO_OFFSET, SHORT_OFFSET, LONG_OFFSET, REGISTER };
	uint8_t modrm = cursor_u8(input), mode = modrm >> 6;
	code->variant = modrm >> 3 & 7;
	code->reg = register_of(code->variant, code->rex & REX_R);
	code->rm = mode == REGISTER ? register_of(modrm, code->rex & REX_B) : X64_MEMORY;
	if (mode == REGISTER)
		return;

	// rsp as a base means that an index follows, and as an index means none. rbp needs an offset.
	bool has_sib = register_of(modrm, false) == X64_SP;
	uint8_t base = has_sib ? cursor_u8(input) : modrm;
	bool has_base = mode != NO_OFFSET || register_of(base, false) != X64_FP;
	insn->has_index |= code->has_67 || (has_sib && register_of(base >> 3, code->rex & REX_X) != X64_SP);
	insn->base = has_base ? register_of(base, code->rex & REX_B) : has_sib ? X64_NO_REG : X64_PC;
	insn->displacement = read_number(input, start, mode == LONG_OFFSET || !has_base ? 4 : mode);
}

static uint8_t immediate_size(char format, const struct encoding *code, uint8_t width)
{
	if ((code->opcode == 0xf6 || code->opcode == 0xf7) && code->variant > 1) // Only test has one.
		return 0;
	switch (format) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'l':
		return 4;
	case 'q':
		return code->has_67 ? 4 : 8;
	case 'z':
	case 'Z':
		return MIN(width, 4);
	default:
		return format == 'v' ? width : 0;
	}
}

static char result_of(const struct encoding *code)
{
	switch (code->opcode) {
	case 0xf6 ... 0xf7: // test; not and neg; mul and div
		return code->variant < 2 ? '.' : code->variant < 4 ? results[code->opcode] : 'd';
	case 0xff: // inc and dec
		return code->variant < 2 ? 'm' : '.';
	case MAP_0F | 0x40 ... MAP_0F | 0x4f:
	case MAP_0F | 0x90 ... MAP_0F | 0x9f: // With VEX, these work on mask registers.
		return !code->has_vex ? results[code->opcode] : code->opcode == (MAP_0F | 0x93) ? 'r' : '.';
	case MAP_0F | 0xba: // bt, and those that change the bit
		return code->variant == 4 ? '.' : 'm';
	case MAP_0F38 | 0xf0 ... MAP_0F38 | 0xf7: // movbe, crc32 and BMI
		return code->opcode == (MAP_0F38 | 0xf3) || code->opcode == (MAP_0F38 | 0xf6) ? '*' : 'r';
	case MAP_0F3A | 0x14 ... MAP_0F3A | 0x17: // pextr
		return 'm';
	case MAP_0F3A | 0x60 ... MAP_0F3A | 0x63: // pcmpestri and its like
		return code->opcode & 1 ? 's' : '.';
	case MAP_0F3A | 0xf0: // rorx
		return 'r';
	default:
		return code->opcode < MAP_0F38 ? results[code->opcode] : '.';
	}
}

/* Without REX, a byte of rsp, rbp, rsi or rdi means the second byte of rax, rcx, rdx or rbx. */
static uint16_t bit_of(unsigned operand, bool is_legacy_byte)
{
	static const uint8_t owners[] = { RAX, RDX, RCX, RBX, RDX, RBX, RCX, RAX };

	return operand >= X64_PC ? 0 : 1 << (is_legacy_byte && operand < 8 ? owners[operand] : operand);
}

static uint16_t clobbered_by(const struct encoding *code, char result)
{
	bool is_legacy_byte = result >= 'A' && result <= 'Z' && !code->rex;
	uint16_t reg = bit_of(code->reg, is_legacy_byte), rm = bit_of(code->rm, is_legacy_byte);
	switch (result | ('a' - 'A')) {
	case 'r':
	case 'o':
		return reg;
	case 'm':
		return rm;
	case 'x':
		return reg | rm;
	case 'c':
		return rm | 1 << RAX;
	case 'a':
		return 1 << RAX;
	case 'd':
		return 1 << RAX | 1 << RDX;
	case 's':
		return 1 << RAX | 1 << RCX | 1 << RSI | 1 << RDI;
	case '.':
		return 0;
	}
	switch (code->opcode) {
	case MAP_0F | 0x01: // rdtscp, xgetbv
		return 1 << RAX | 1 << RCX | 1 << RDX;
	case MAP_0F | 0x05: // syscall
		return 1 << RAX | 1 << RCX | 1 << R11;
	case MAP_0F | 0x7e: // movd, movq
		return code->has_f3 ? 0 : rm;
	case MAP_0F | 0xa2: // cpuid
		return 1 << RAX | 1 << RBX | 1 << RCX | 1 << RDX;
	case MAP_0F | 0xc7: // rdrand; cmpxchg16b
		return rm ?: 1 << RAX | 1 << RDX;
	case MAP_0F38 | 0xf3: // blsr and its like
		return 1 << code->vex_reg;
	case MAP_0F38 | 0xf6: // mulx, adcx
		return reg | code->has_vex << code->vex_reg;
	default: // xchg with rax
		return code->reg == RAX ? 0 : reg | 1 << RAX;
	}
}

static void set_op(struct x64 *insn, enum x64_op op, uint8_t to, uint8_t from)
{
	insn->op = op;
	insn->to = to;
	insn->from = from;
}

static void set_flow(struct x64 *insn, enum insn_flow flow, uint8_t target)
{
	insn->flow = flow;
	insn->from = target;
}

/* @return False if the opcode has no such variant. */
static bool classify(const struct encoding *code, struct x64 *insn)
{
	static const enum x64_op arithmetic[8] = { X64_ADD, [4] = X64_AND, X64_SUB, [7] = X64_COMPARE };

	unsigned opcode = code->opcode, variant = code->variant;
	switch (opcode) {
	case 0x00 ... 0x3f:
		set_op(insn, arithmetic[opcode >> 3],
		       opcode & 4   ? RAX
		       : opcode & 2 ? code->reg
				    : code->rm,
		       opcode & 4   ? X64_IMMEDIATE
		       : opcode & 2 ? code->rm
				    : code->reg);
		if ((opcode == 0x31 || opcode == 0x33) && code->reg == code->rm) // xor, to clear a register
			set_op(insn, X64_MOVE, code->reg, X64_IMMEDIATE);
		break;
	case 0x80 ... 0x83:
		set_op(insn, arithmetic[variant], code->rm, X64_IMMEDIATE);
		break;
	case 0x89:
		set_op(insn, X64_MOVE, code->rm, code->reg);
		break;
	case 0x8b:
		set_op(insn, X64_MOVE, code->reg, code->rm);
		break;
	case 0xb8 ... 0xbf:
		set_op(insn, X64_MOVE, code->reg, X64_IMMEDIATE);
		break;
	case 0xc6 ... 0xc7:
		if (!variant)
			set_op(insn, X64_MOVE, code->rm, X64_IMMEDIATE);
		else if (opcode == 0xc7) // xbegin
			set_flow(insn, FLOW_BRANCH, X64_IMMEDIATE);
		return !variant || (variant == 7 && code->rm == RAX);
	case 0x8d:
		set_op(insn, X64_LEA, code->reg, X64_NO_REG);
		return code->rm == X64_MEMORY;
	case 0x50 ... 0x57:
		set_op(insn, X64_PUSH, X64_NO_REG, code->reg);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c: // pushf
		set_op(insn, X64_PUSH, X64_NO_REG, opcode == 0x9c ? X64_NO_REG : X64_IMMEDIATE);
		break;
	case 0x58 ... 0x5f:
	case 0x8f:
	case 0x9d: // popf
		set_op(insn, X64_POP, opcode < 0x8f ? code->reg : code->rm, X64_NO_REG);
		return !variant;
	case 0xc9:
		insn->op = X64_LEAVE;
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: // loop, jrcxz
	case MAP_0F | 0x80 ... MAP_0F | 0x8f:
		set_flow(insn, FLOW_BRANCH, X64_IMMEDIATE);
		return !code->has_vex;
	case 0xe8 ... 0xeb:
		set_flow(insn, opcode == 0xe8 ? FLOW_CALL : FLOW_JUMP, X64_IMMEDIATE);
		break;
	case 0xc2 ... 0xc3:
	case 0xca ... 0xcb:
		insn->flow = FLOW_RETURN;
		break;
	case 0xcc: // int3
	case 0xf4: // hlt
	case MAP_0F | 0x0b: // ud2
		insn->flow = FLOW_TRAP;
		break;
	case 0x90:
	case MAP_0F | 0x1f:
		if (opcode != 0x90 || (code->reg == RAX && !code->has_f3)) // Not xchg, nor pause.
			insn->flow = FLOW_NOP;
		break;
	case 0xfe:
		return variant < 2;
	case 0xff:
		if (variant == 6)
			set_op(insn, X64_PUSH, X64_NO_REG, code->rm);
		else if (variant >= 2)
			set_flow(insn, variant < 4 ? FLOW_CALL : FLOW_JUMP, code->rm);
		return variant != 7 && (code->rm == X64_MEMORY || (variant != 3 && variant != 5));
	}
	return true;
}

bool x64_decode(const uint8_t *bytes, size_t size, struct x64 *insn_out)
{
	struct cursor input = cursor_over(bytes, MIN(size, MAX_SIZE));
	struct encoding code = { .rm = X64_NO_REG };
	struct x64 insn = { .to = X64_NO_REG, .from = X64_NO_REG, .base = X64_NO_REG };
	read_opcode(&input, &code, &insn);

	char format = code.opcode < MAP_0F38 ? formats[code.opcode] : code.opcode >> 8 == 3 ? 'B' : 'M';
	code.reg = register_of(code.opcode, code.rex & REX_B);
	if (format >= 'A' && format <= 'Z')
		read_modrm(&input, bytes, &code, &insn);
	insn.width = code.rex & REX_W ? 8 : code.has_66 ? 2 : 4;
	*(format == 'q' ? &insn.displacement : &insn.immediate) =
		read_number(&input, bytes, immediate_size(format, &code, insn.width));
	if (input.overrun || format == '-' || (code.has_lock && code.rm != X64_MEMORY) ||
	    !classify(&code, &insn))
		return false;

	insn.size = (uint8_t)(input.next - bytes);
	insn.clobbered = insn.op == X64_COMPARE ? 0 : clobbered_by(&code, result_of(&code));
	if (insn.op == X64_PUSH || insn.op == X64_POP || insn.flow != FLOW_NEXT)
		insn.width = 8;
	else if (code.opcode < MAP_0F && insn.op != X64_OTHER && !(code.opcode & 1) &&
		 code.opcode >> 4 != 0xb)
		insn.width = 2;
	*insn_out = insn;
	return true;
}
