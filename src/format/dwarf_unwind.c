/*
 * A producer's .eh_frame is written again in one plain form: the rules stay as they are, each entry's
 * address is made relative to its new place, and pointers to exception handlers are dropped.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "format/dwarf_write.h"

enum {
	ENCODING = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
	FORMAT_MASK = 0x0f,
	RELATION_MASK = 0x70,
	ENTRY_ALIGNMENT = 4,
	PC_OFFSET_IN_ENTRY = 8, // After the length, and the pointer to the common part.
	HDR_VERSION = 1,
};

static bool next_entry(const struct elf_function *function, Dwarf_Off *offset, Dwarf_CFI_Entry *entry_out)
{
	static const unsigned char ident[EI_NIDENT] = { [EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB };
	Elf_Data data = { .d_buf = (void *)function->eh_frame, .d_size = function->eh_frame_size };
	return *offset < data.d_size && dwarf_next_cfi(ident, &data, true, *offset, offset, entry_out) == 0;
}

static uint64_t read_encoded(struct cursor *c, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_udata4:
		return cursor_u32(c);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(c);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(c);
	default:
		c->overrun = true;
		return 0;
	}
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
	struct cursor c = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (*letter == 'R')
			return cursor_u8(&c);
		if (*letter == 'L')
			cursor_u8(&c);
		if (*letter == 'P')
			read_encoded(&c, cursor_u8(&c));
	}
	return DW_EH_PE_absptr;
}

static void end_entry(struct buffer *out, size_t begin)
{
	while (out->count % ENTRY_ALIGNMENT)
		buffer_u8(out, DW_CFA_nop);
	dwarf_end_length(out, begin);
}

/* @return Its offset in the section. */
static uint32_t add_cie(struct unwind_sections *unwind, const Dwarf_CIE *cie)
{
	AUTO_BUFFER out = { 0 };
	size_t begin = dwarf_begin_length(&out);
	buffer_u32(&out, 0); // Marks it as a common part.
	buffer_u8(&out, 1); // The version.
	dwarf_put_string(&out, strchr(cie->augmentation, 'S') ? "zRS" : "zR");
	buffer_varint(&out, cie->code_alignment_factor);
	dwarf_put_signed(&out, cie->data_alignment_factor);
	buffer_u8(&out, (uint8_t)cie->return_address_register);
	buffer_varint(&out, 1);
	buffer_u8(&out, ENCODING);
	buffer_put(&out, cie->initial_instructions,
		   (size_t)(cie->initial_instructions_end - cie->initial_instructions));
	end_entry(&out, begin);

	bool added;
	uint32_t id = intern(&unwind->cies, out.items, out.count, &added);
	if (added) {
		vec_push(&unwind->cie_offsets, (uint32_t)unwind->eh_frame.count);
		buffer_put(&unwind->eh_frame, out.items, out.count);
	}
	return unwind->cie_offsets.items[id];
}

static void add_fde(struct unwind_sections *unwind, const struct elf_function *function, uint64_t elf_vaddr,
		    const Dwarf_CIE *cie, const Dwarf_FDE *fde)
{
	struct cursor c = cursor_over(fde->start, (size_t)(fde->end - fde->start));
	uint8_t encoding = address_encoding(cie);
	uint64_t start = read_encoded(&c, encoding), size = read_encoded(&c, encoding);
	if ((encoding & RELATION_MASK) == DW_EH_PE_pcrel)
		start += function->eh_frame_addr + (uint64_t)(fde->start - function->eh_frame);
	if (cie->augmentation[0] == 'z')
		cursor_bytes(&c, cursor_varint(&c));
	uint64_t offset = start - function->remote_addr;
	if (c.overrun || offset >= function->size)
		return;

	uint32_t cie_offset = add_cie(unwind, cie);
	struct buffer *out = &unwind->eh_frame;
	vec_push(&unwind->entries,
		 (struct unwind_entry){ (uint32_t)(elf_vaddr + offset), (uint32_t)out->count });
	size_t begin = dwarf_begin_length(out);
	buffer_u32(out, (uint32_t)out->count - cie_offset);
	buffer_u32(out, 0); // The address, once the section has its own.
	buffer_u32(out, (uint32_t)MIN(size, function->size - offset));
	buffer_varint(out, 0);
	buffer_put(out, c.next, c.left);
	end_entry(out, begin);
}

void unwind_sections_add(struct unwind_sections *unwind, const struct elf_function *function,
			 uint64_t elf_vaddr)
{
	Dwarf_CFI_Entry entry, common;
	for (Dwarf_Off offset = 0; next_entry(function, &offset, &entry);) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		Dwarf_Off common_offset = entry.fde.CIE_pointer;
		if (next_entry(function, &common_offset, &common) && dwarf_cfi_cie_p(&common))
			add_fde(unwind, function, elf_vaddr, &common.cie, &entry.fde);
	}
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct unwind_entry *)a)->elf_vaddr,
		       ((const struct unwind_entry *)b)->elf_vaddr);
}

void unwind_sections_finish(struct unwind_sections *unwind, uint64_t elf_vaddr)
{
	// The pointers have 32 bits.
	if (!unwind->entries.count || elf_vaddr + unwind->eh_frame.count > INT32_MAX) {
		unwind->eh_frame.count = 0;
		return;
	}
	buffer_u32(&unwind->eh_frame, 0);
	uint32_t base = (uint32_t)elf_vaddr, hdr_base = base + (uint32_t)unwind->eh_frame.count;

	struct buffer *hdr = &unwind->eh_frame_hdr;
	const uint8_t encodings[] = { HDR_VERSION, ENCODING, DW_EH_PE_udata4,
				      DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	buffer_put(hdr, encodings, sizeof(encodings));
	buffer_u32(hdr, base - (hdr_base + (uint32_t)hdr->count));
	buffer_u32(hdr, (uint32_t)unwind->entries.count);

	vec_sort(&unwind->entries, compare_entries);
	vec_for_each(entry, &unwind->entries) {
		uint32_t pc_at = entry->offset + PC_OFFSET_IN_ENTRY;
		dwarf_set_u32(&unwind->eh_frame, pc_at, entry->elf_vaddr - (base + pc_at));
		buffer_u32(hdr, entry->elf_vaddr - hdr_base);
		buffer_u32(hdr, base + entry->offset - hdr_base);
	}
}

void unwind_sections_deinit(struct unwind_sections *unwind)
{
	buffer_deinit(&unwind->eh_frame);
	buffer_deinit(&unwind->eh_frame_hdr);
	intern_table_deinit(&unwind->cies);
	vec_free(&unwind->cie_offsets);
	vec_free(&unwind->entries);
}
