/* The code generator of churn.c for AArch64. A function that saves its return address signs it first. */
enum { MACHINE = EM_AARCH64 };

static uint8_t *emit(uint8_t *at, uint32_t word)
{
	return put(at, &word, sizeof(word));
}

static uint8_t *load_x9(uint8_t *at, uint64_t value)
{
	for (uint32_t part = 0; part < 3; part++, value >>= 16) /* movz x9; movk x9; movk x9 */
		at = emit(at,
			  (part ? 0xf2800009 : 0xd2800009) | part << 21 | (uint32_t)(value & 0xffff) << 5);
	return at;
}

/* The generation number is an operand, so no two generations have the same bytes. */
static size_t compile(uint8_t *start, uint32_t generation)
{
	uint32_t frame_size = 32 + generation % 5 * 16;
	uint8_t *at = emit(start, 0xd503233f); /* paciasp */

	if (opt.no_frame_pointer) {
		at = emit(at, 0xd10003ff | frame_size << 10); /* sub sp,sp,size */
		at = emit(at, 0xa90177fe); /* stp lr,fp,[sp,16] */
		at = load_x9(at, return_address_in(vias[(generation + 1) % KINDS]));
		at = emit(emit(at, 0xa90027e9), 0xaa0903fe); /* stp x9,x9,[sp]; mov lr,x9 */
		at = emit(at, 0xd280001d); /* mov fp,0 */
	} else {
		at = emit(emit(at, 0xa9bf7bfd), 0x910003fd); /* stp fp,lr,[sp,-16]!; mov fp,sp */
	}
	if (opt.nested)
		at = emit(load_x9(at, (uintptr_t)leaves[generation % KINDS]), 0xd63f0120); /* blr x9 */
	at = emit(at, 0x91000021 | generation % 4096 << 10); /* loop: add x1,x1,gen */
	if (!opt.nested)
		at = emit(emit(at, 0xf1000400), 0x54ffffc1); /* subs x0,x0,1; b.ne loop */
	if (opt.no_frame_pointer) /* ldp lr,fp,[sp,16]; add sp,sp,size */
		at = emit(emit(at, 0xa94177fe), 0x910003ff | frame_size << 10);
	else
		at = emit(at, 0xa8c17bfd); /* ldp fp,lr,[sp],16 */
	at = emit(emit(at, 0xd50323bf), 0xd65f03c0); /* autiasp; ret */
	return (size_t)(at - start);
}
