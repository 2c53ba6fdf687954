/*
 * A tiny JIT whose every stack proves whether a profiler named it right.
 *
 * The native function via_K calls only generated code named kindK_genN, so a
 * stack "via_2;kind5_gen91" is a misattribution, with no timing involved. All
 * generations share a few addresses, so names by address alone go wrong.
 *
 *   --announce jitdump|map|none  how code is made known          (jitdump)
 *   --functions N                generations to compile          (1000)
 *   --life-us N                  run time of each generation     (2000)
 *   --slots N                    addresses shared by all of them (3)
 *   --late-us N                  announce this long after the first run (0)
 *   --move                       move each function halfway through its life
 *   --image FILE                 on odd generations, map FILE (built from
 *                                image.S) over the same address; called by via_image
 *   --no-frame-pointer           no frame pointer; frames differ in size and hold
 *                                a stale return address into another via_K
 *   --nested                     generated code calls the native function leaf_K
 *   --dir DIR                    where the jitdump goes          (.)
 *
 * Build: cc -O1 -g -fno-omit-frame-pointer churn.c -o churn
 */
#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { KINDS = 8, SLOT_SIZE = 128, PAGE = 4096, SPINS = 20000 };
enum { RECORD_LOAD = 0, RECORD_MOVE = 1 };

typedef uint64_t (*code_fn)(uint64_t spins);

static struct {
	const char *announce, *image, *dir;
	long functions, life_us, slots, late_us;
	bool move, no_frame_pointer, nested;
} opt = { .announce = "jitdump", .dir = ".", .functions = 1000, .life_us = 2000, .slots = 3 };

static int announce_fd = -1;
static volatile uint64_t sink;

static uint64_t now_ns(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

#define VIA(k) \
	__attribute__((noipa)) static void via_##k(code_fn code) \
	{ \
		sink += code(SPINS); \
	}
#define KIND(k) \
	VIA(k) \
	__attribute__((noipa)) static uint64_t leaf_##k(uint64_t spins) \
	{ \
		volatile uint64_t total = 0; \
		while (spins--) \
			total += spins; \
		return total; \
	}
// clang-format off
KIND(0) KIND(1) KIND(2) KIND(3) KIND(4) KIND(5) KIND(6) KIND(7) VIA(image)

static void (*const vias[KINDS])(code_fn) = { via_0, via_1, via_2, via_3,
							      via_4, via_5, via_6, via_7 };
// clang-format on
static const code_fn leaves[KINDS] = { leaf_0, leaf_1, leaf_2, leaf_3, leaf_4, leaf_5, leaf_6, leaf_7 };

__attribute__((noipa)) static uint64_t return_address(uint64_t spins)
{
	(void)spins;
	return (uintptr_t)__builtin_return_address(0);
}

static uint64_t return_address_in(void (*via)(code_fn))
{
	sink = 0;
	via(return_address);
	return sink;
}

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
	return (uint8_t *)memcpy(at, bytes, size) + size;
}

#if defined(__aarch64__)
#include "churn_aarch64.h"
#else
enum { MACHINE = EM_X86_64 };

/* The generation number is an operand, so no two generations have the same bytes. */
static size_t compile(uint8_t *start, uint32_t generation)
{
	uint8_t *at = start;
	uint8_t frame_size = (uint8_t)(16 + generation % 5 * 16);

	if (opt.no_frame_pointer) {
		uint64_t decoy = return_address_in(vias[(generation + 1) % KINDS]);

		at = put(put(at, "\x55\x48\x83\xec", 4), &frame_size, 1); /* push rbp; sub rsp,size */
		at = put(put(at, "\x31\xed\x48\xb8", 4), &decoy, 8); /* xor ebp,ebp; mov rax,decoy */
		at = put(at, "\x48\x89\x04\x24", 4); /* mov [rsp],rax */
	} else {
		at = put(at, "\x55\x48\x89\xe5", 4); /* push rbp; mov rbp,rsp */
	}
	if (opt.nested) {
		at = put(put(at, "\x48\xb8", 2), &leaves[generation % KINDS], 8); /* mov rax,leaf */
		at = put(put(at, "\xff\xd0\x48\x05", 4), &generation, 4); /* call rax; add rax,gen */
	} else {
		at = put(put(at, "\x48\x05", 2), &generation, 4); /* loop: add rax,gen */
		at = put(at, "\x48\xff\xcf\x75\xf5", 5); /* dec rdi; jnz loop */
	}
	if (opt.no_frame_pointer)
		at = put(put(at, "\x48\x83\xc4", 3), &frame_size, 1); /* add rsp,size */
	at = put(at, "\x5d\xc3", 2); /* pop rbp; ret */
	return (size_t)(at - start);
}
#endif

static bool announces(const char *format)
{
	return strcmp(opt.announce, format) == 0;
}

static void write_parts(const struct iovec *parts, int count)
{
	if (writev(announce_fd, parts, count) < 0)
		err(1, "write");
}

static void open_announcements(void)
{
	char path[4096];

	if (announces("none"))
		return;
	if (announces("map"))
		snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	else if (announces("jitdump"))
		snprintf(path, sizeof path, "%s/jit-%d.dump", opt.dir, getpid());
	else
		errx(2, "--announce takes jitdump, map or none");
	announce_fd = open(path, O_CREAT | O_TRUNC | O_RDWR | O_NOFOLLOW, 0644);
	if (announce_fd < 0)
		err(1, "%s", path);
	if (announces("map"))
		return;

	struct {
		uint32_t magic, version, size, machine, pad, pid;
		uint64_t time, flags;
	} header = { 0x4A695444, 1, sizeof header, MACHINE, 0, (uint32_t)getpid(), now_ns(), 0 };

	write_parts(&(struct iovec){ &header, sizeof header }, 1);
	/* The executable mapping is how a profiler finds the file. */
	if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, announce_fd, 0) == MAP_FAILED)
		err(1, "mmap %s", path);
}

static void announce_load(uint8_t *code, size_t size, uint32_t generation)
{
	char name[64];
	size_t name_size =
		(size_t)snprintf(name, sizeof name, "kind%u_gen%u", generation % KINDS, generation) + 1;

	if (announces("map"))
		dprintf(announce_fd, "%lx %zx %s\n", (unsigned long)code, size, name);
	if (!announces("jitdump"))
		return;

	struct {
		uint32_t id, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t vma, address, code_size, index;
	} load = { RECORD_LOAD,	       (uint32_t)(sizeof load + name_size + size),
		   now_ns(),	       (uint32_t)getpid(),
		   (uint32_t)gettid(), (uintptr_t)code,
		   (uintptr_t)code,    size,
		   generation };

	write_parts((struct iovec[]){ { &load, sizeof load }, { name, name_size }, { code, size } }, 3);
}

static void announce_move(uint8_t *from, uint8_t *to, size_t size, uint32_t generation)
{
	if (!announces("jitdump")) {
		announce_load(to, size, generation);
		return;
	}

	struct {
		uint32_t id, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t vma, from, to, code_size, index;
	} move = { RECORD_MOVE,	       sizeof move,	   now_ns(),
		   (uint32_t)getpid(), (uint32_t)gettid(), (uintptr_t)to,
		   (uintptr_t)from,    (uintptr_t)to,	   size,
		   generation };

	write_parts(&(struct iovec){ &move, sizeof move }, 1);
}

static void run_for(long micros, void (*via)(code_fn), uint8_t *code)
{
	for (uint64_t end = now_ns() + (uint64_t)micros * 1000; now_ns() < end;)
		via((code_fn)code);
}

static uint8_t *map_arena(void *fixed, size_t size)
{
	void *arena = mmap(fixed, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS | (fixed ? MAP_FIXED : 0), -1, 0);

	if (arena == MAP_FAILED)
		err(1, "mmap");
	return arena;
}

/* image.S puts image_spin at the start of the file's second page. */
static void run_image_at(uint8_t *arena)
{
	int fd = open(opt.image, O_RDONLY);

	if (fd < 0 ||
	    mmap(arena, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, PAGE) == MAP_FAILED)
		err(1, "%s", opt.image);
	close(fd);
	run_for(opt.life_us, via_image, arena);
	map_arena(arena, PAGE);
}

static void run_generation(uint8_t *arena, uint32_t generation)
{
	void (*via)(code_fn) = vias[generation % KINDS];
	uint8_t *code = arena + generation % opt.slots * SLOT_SIZE;
	size_t size = compile(code, generation);
	long left_us = opt.life_us - opt.late_us;

	__builtin___clear_cache((char *)code, (char *)code + size);
	run_for(opt.late_us, via, code);
	announce_load(code, size, generation);
	if (opt.move) {
		uint8_t *target = arena + (generation + 1) % opt.slots * SLOT_SIZE;

		run_for(left_us / 2, via, code);
		left_us -= left_us / 2;
		announce_move(code, memmove(target, code, size), size, generation);
		code = target;
		__builtin___clear_cache((char *)code, (char *)code + size);
	}
	run_for(left_us, via, code);
}

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "announce", 1, 0, 'a' },
		{ "functions", 1, 0, 'f' },
		{ "life-us", 1, 0, 'l' },
		{ "slots", 1, 0, 's' },
		{ "late-us", 1, 0, 't' },
		{ "move", 0, 0, 'm' },
		{ "image", 1, 0, 'i' },
		{ "no-frame-pointer", 0, 0, 'p' },
		{ "nested", 0, 0, 'n' },
		{ "dir", 1, 0, 'd' },
		{ 0 },
	};

	for (int c; (c = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		switch (c) {
		case 'a':
			opt.announce = optarg;
			break;
		case 'f':
			opt.functions = atol(optarg);
			break;
		case 'l':
			opt.life_us = atol(optarg);
			break;
		case 's':
			opt.slots = atol(optarg);
			break;
		case 't':
			opt.late_us = atol(optarg);
			break;
		case 'm':
			opt.move = true;
			break;
		case 'i':
			opt.image = optarg;
			break;
		case 'p':
			opt.no_frame_pointer = true;
			break;
		case 'n':
			opt.nested = true;
			break;
		case 'd':
			opt.dir = optarg;
			break;
		default:
			exit(2);
		}
	}
	if (opt.slots < 1 || opt.late_us < 0 || opt.late_us > opt.life_us)
		errx(2, "needs --slots >= 1 and 0 <= --late-us <= --life-us");
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	open_announcements();

	uint8_t *arena = map_arena(NULL, (size_t)opt.slots * SLOT_SIZE);

	for (uint32_t generation = 0; generation < opt.functions; generation++) {
		if (opt.image && generation % 2)
			run_image_at(arena);
		else
			run_generation(arena, generation);
	}
	return 0;
}
