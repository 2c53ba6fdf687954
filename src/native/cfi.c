#include "native/cfi.h"

#include <dwarf.h>

#include "base/intern.h"
#include "native/expression.h"
#include "native/image_private.h"

/* A plain offset from a register or the CFA, or an interned expression. No padding: rows are interned. */
struct rule {
	const Dwarf_Op *ops;
	int32_t offset;
	uint16_t op_count;
	uint16_t reg;
};

struct cfi_row {
	struct rule cfa;
	uint16_t return_reg, rule_count;
	uint16_t is_signal, is_outermost;
	struct rule rules[REG_COUNT]; // Only rule_count of them are stored.
};

struct cfi {
	struct elf_file file;
	void *wrapper;
	Dwarf_CFI *eh_frame;
	bool has_debug_frame;
	Dwarf *dwarf; // For that, opened when .eh_frame first lacks an address.
	struct map row_by_address;
	struct intern_table rows;
};

void cfi_destroy(struct cfi *cfi)
{
	if (cfi->eh_frame)
		dwarf_cfi_end(cfi->eh_frame);
	dwarf_end(cfi->dwarf);
	elf_file_close(&cfi->file);
	free(cfi->wrapper);
	map_deinit(&cfi->row_by_address);
	intern_table_deinit(&cfi->rows);
	free(cfi);
}

static void *load_cfi(struct image *image)
{
	struct cfi *cfi = NEW(struct cfi);
	GElf_Shdr header;
	cfi->file = image_open_elf(image);
	cfi->eh_frame = dwarf_getcfi_elf(cfi->file.elf);
	cfi->has_debug_frame = elf_find_section(cfi->file.elf, ".debug_frame", &header);
	return cfi;
}

static void destroy_part(void *cfi)
{
	cfi_destroy(cfi);
}

struct cfi *image_cfi(struct image *image)
{
	return image_part(image, PART_CFI, load_cfi, destroy_part);
}

struct cfi *cfi_from_eh_frame(const uint8_t *bytes, size_t size, uint64_t address)
{
	// libdw wants an ELF file around it.
	struct wrapper {
		Elf64_Ehdr header;
		Elf64_Shdr sections[3];
		char names[16];
		uint8_t eh_frame[];
	} *wrapper = xmalloc(sizeof(*wrapper) + size);
	*wrapper = (struct wrapper){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
					 EV_CURRENT },
			    .e_type = ET_EXEC,
			    .e_machine = HOST_MACHINE,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct wrapper, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct wrapper, names),
				 .sh_size = 16 },
		.sections[2] = { 1, SHT_PROGBITS, SHF_ALLOC, address, offsetof(struct wrapper, eh_frame),
				 size },
		.names = "\0.eh_frame",
	};
	memcpy(wrapper->eh_frame, bytes, size);

	struct cfi *cfi = NEW(struct cfi);
	cfi->wrapper = wrapper;
	cfi->file = image_open_elf(&(struct image){ .bytes = cfi->wrapper, .size = sizeof(*wrapper) + size });
	cfi->eh_frame = dwarf_getcfi_elf(cfi->file.elf);
	return cfi;
}

static struct rule expression_rule(struct cfi *cfi, unsigned reg, const Dwarf_Op *ops, size_t count)
{
	Dwarf_Op copy[32];
	count = count <= ARRAY_SIZE(copy) ? count : 0; // An empty expression fails.
	memset(copy, 0, sizeof(copy));
	for (size_t i = 0; i < count; i++) {
		copy[i].atom = ops[i].atom;
		copy[i].number = ops[i].number;
		copy[i].number2 = ops[i].atom == DW_OP_bregx ? ops[i].number2 : 0;
	}
	const void *kept = intern_get(&cfi->rows, intern(&cfi->rows, copy, count * sizeof(*copy), NULL));
	return (struct rule){ .ops = kept, .op_count = (uint16_t)count, .reg = (uint16_t)reg };
}

static void add_register_rule(struct cfi *cfi, Dwarf_Frame *frame, unsigned reg, struct cfi_row *row)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	if (dwarf_frame_register(frame, (int)reg, room, &ops, &count) != 0)
		return;
	// Only for the return address does "undefined" count. libdw's x86-64 defaults also say it of rbx.
	if (count == 0 && ops && reg == row->return_reg)
		row->is_outermost = true;
	if (count == 0)
		return;

	bool plain = ops[0].atom == DW_OP_call_frame_cfa &&
		     (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst));
	row->rules[row->rule_count++] =
		plain ? (struct rule){ .offset = count == 2 ? (int32_t)ops[1].number : 0,
				       .reg = (uint16_t)reg }
		      : expression_rule(cfi, reg, ops, count);
}

static Dwarf_CFI *debug_frame_of(struct cfi *cfi)
{
	if (cfi->has_debug_frame && !cfi->dwarf)
		cfi->dwarf = dwarf_begin_elf(cfi->file.elf, DWARF_C_READ, NULL);
	cfi->has_debug_frame = cfi->dwarf;
	return dwarf_getcfi(cfi->dwarf);
}

static const struct cfi_row *make_row(struct cfi *cfi, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	if (dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) != 0 &&
	    dwarf_cfi_addrframe(debug_frame_of(cfi), address, &frame) != 0)
		return NULL;

	bool is_signal;
	Dwarf_Op *ops;
	size_t count;
	int return_reg = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	if (return_reg < 0 || return_reg >= REG_COUNT || dwarf_frame_cfa(frame, &ops, &count) != 0 ||
	    count == 0)
		return NULL;

	struct cfi_row row = { .return_reg = (uint16_t)return_reg, .is_signal = is_signal };
	if (count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number < REG_COUNT)
		row.cfa = (struct rule){ .offset = (int32_t)ops[0].number2, .reg = (uint16_t)ops[0].number };
	else
		row.cfa = expression_rule(cfi, 0, ops, count);
	for (unsigned reg = 0; reg < REG_COUNT; reg++) {
		if (is_signal || reg == row.return_reg || (uint64_t)REGS_CALLEE_SAVED >> reg & 1)
			add_register_rule(cfi, frame, reg, &row);
	}
	size_t size = offsetof(struct cfi_row, rules) + row.rule_count * sizeof(struct rule);
	return (const void *)intern_get(&cfi->rows, intern(&cfi->rows, &row, size, NULL));
}

const struct cfi_row *cfi_find(struct cfi *cfi, uint64_t address)
{
	const struct map_entry *known = map_find(&cfi->row_by_address, address);
	if (known)
		return known->pointer;
	const struct cfi_row *row = make_row(cfi, address);
	map_insert(&cfi->row_by_address, address)->pointer = (void *)row;
	return row;
}

static void restore(const struct rule *rule, const struct expression_frame *frame, struct regs *caller)
{
	uint64_t slot = frame->cfa + (uint64_t)rule->offset, value;

	// In an epilogue the rule still points at a slot that has been popped, so the register has its value.
	if (!rule->ops && slot < frame->regs->value[REG_SP])
		return;
	if (rule->ops ? expression_evaluate(rule->ops, rule->op_count, frame, true, &value)
		      : frame->stack.read(frame->stack.context, slot, &value))
		regs_set(caller, rule->reg, value);
	else
		regs_forget(caller, rule->reg);
}

enum cfi_result cfi_step(const struct cfi_row *row, struct stack_reader stack, struct regs *regs)
{
	if (row->is_outermost)
		return CFI_OUTERMOST;

	struct expression_frame frame = { regs, stack,
					  regs->value[row->cfa.reg] + (uint64_t)row->cfa.offset };
	if (row->cfa.ops ? !expression_evaluate(row->cfa.ops, row->cfa.op_count, &frame, false, &frame.cfa)
			 : !regs_has(regs, row->cfa.reg))
		return CFI_FAILED;

	// A return address that has no rule is still in its link register, on a CPU that has one.
	struct regs caller = *regs;
	caller.known &= (REGS_CALLEE_SAVED | UINT64_C(1) << row->return_reg) & ~(UINT64_C(1) << REG_PC);
	regs_set(&caller, REG_SP, frame.cfa);
	for (unsigned i = 0; i < row->rule_count; i++)
		restore(&row->rules[i], &frame, &caller);
	if (!regs_has(&caller, row->return_reg) || !regs_has(&caller, REG_SP))
		return CFI_FAILED;

	uint64_t pc = regs_code_address(caller.value[row->return_reg]);
	regs_forget(&caller, row->return_reg);
	regs_set(&caller, REG_PC, pc);
	*regs = caller;
	return row->is_signal ? CFI_INTERRUPTED : CFI_CALLER;
}

static const struct rule *saved_at_offset(const struct cfi_row *row, unsigned reg)
{
	for (const struct rule *rule = row->rules; rule < row->rules + row->rule_count; rule++) {
		if (rule->reg == reg && !rule->ops)
			return rule;
	}
	return NULL;
}

uint64_t cfi_sp_from_fp(const struct cfi_row *row, uint64_t fp)
{
	const struct rule *saved_fp = saved_at_offset(row, REG_FP);
	if (!saved_fp || row->cfa.ops || row->cfa.reg != REG_SP)
		return 0;
	return fp - (uint64_t)saved_fp->offset - (uint64_t)row->cfa.offset;
}
