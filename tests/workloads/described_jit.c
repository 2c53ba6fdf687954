/*
 * A JIT that runs one loop under different descriptions: described_jit SCENARIO [frameless].
 * Each stage has a caller of its own, so a stack shows which description should have held.
 */
#include <assert.h>
#include <jitsight.h>
#include <string.h>
#include <sys/mman.h>

enum { SPINS = 300 * 1000 * 1000, SLOT_SIZE = 256 };

/* push rbp; mov rbp, rsp; loop: dec rdi; jnz loop; pop rbp; ret */
static const unsigned char framed[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

/* While it loops, only unwind data can tell that the way back is through rbx. */
static const unsigned char frameless[] = {
	0x53, // push rbx
	0x48, 0x89, 0xe3, // mov rbx, rsp
	0x48, 0x29, 0xf4, // sub rsp, rsi
	0x90, // nop
	0x48, 0xff, 0xcf, 0x75, 0xfb, // loop: dec rdi; jnz loop
	0x48, 0x87, 0xdc, // xchg rsp, rbx
	0x5b, 0xc3, // pop rbx; ret
};

static struct __attribute__((packed)) {
	unsigned char cie[24];
	uint32_t length, cie_distance;
	int32_t start, size;
	unsigned char rules[20];
} const frame_template = {
	// "zR" with pc-relative pointers; the CFA is rsp + 8, and the return address just below it.
	{ 20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1 },
	32,
	28,
	0,
	sizeof(frameless),
	// After the push it is rsp + 16, with rbx saved; after the mov, rbx + 16; and so on back.
	{ 0, 0x41, 0x0e, 16, 0x83, 2, 0x43, 0x0d, 3, 0x4c, 0x0d, 7, 0x41, 0x0e, 8 },
};

static unsigned char *slots;
static bool has_frames;

#define STAGE(name) \
	static void name(const struct jitsight_code *code) \
	{ \
		((void (*)(long, long))code->address)(SPINS, 64); \
	}
STAGE(before)
STAGE(after)
STAGE(elsewhere)

static struct jitsight_code place(size_t slot, const char *name, size_t frame_at)
{
	unsigned char *start = slots + slot * SLOT_SIZE;
	if (has_frames)
		return (struct jitsight_code){ sizeof(struct jitsight_code), name,
					       memcpy(start, framed, sizeof(framed)), sizeof(framed) };
	memcpy(start, frameless, sizeof(frameless));
	__typeof__(frame_template) *frame = memcpy(start + frame_at, &frame_template, sizeof(frame_template));
	int32_t distance = (int32_t)(start - (unsigned char *)&frame->start);
	memcpy(start + frame_at + offsetof(__typeof__(frame_template), start), &distance, sizeof(distance));
	return (struct jitsight_code){
		sizeof(struct jitsight_code),	name, start, sizeof(frameless), .eh_frame = frame,
		.eh_frame_size = sizeof(*frame)
	};
}

int main(int argc, char **argv)
{
	const char *scenario = argc > 1 ? argv[1] : "";
	has_frames = argc < 3;
	struct jitsight *jit;
	struct jitsight_options options = { sizeof(options), .directory = ".", .max_bytes = 4096 };
	options.late_ns = strcmp(scenario, "late") == 0 ? 1000000000000 : 0;
	slots = mmap(NULL, 2 * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	assert(jitsight_open(&options, &jit) == 0);

	// The unwind data of the first lies where perf wants it, and that of the second does not.
	struct jitsight_code first = place(0, "first", 24), second = place(1, "second", 128);
	first.tier = JITSIGHT_TIER_OPTIMIZED;
	first.tier_name = "turbo";
	second.tier = JITSIGHT_TIER_STUB;
	assert(jitsight_announce(jit, &first) == 0);
	before(&first);

	if (strcmp(scenario, "move") == 0) {
		assert(jitsight_move(jit, first.address, &second) == 0);
		elsewhere(&second);
	} else if (strcmp(scenario, "full") == 0) {
		while (jitsight_announce(jit, &second) == 0) {
		}
	}
	after(&first);
	if (strcmp(scenario, "late") == 0) {
		first.name = "successor";
		assert(jitsight_announce(jit, &first) == 0);
	}
	jitsight_close(jit);
}
