#include "runtime/vm/luajit/interpreter.h"

#include "arch/insn.h"
#include "runtime/launch/launch_programs.h"
#include "runtime/vm/luajit/release.h"

enum {
	MAX_PCALL_SIZE = 1024,
	MIN_INTERPRETER_SIZE = 14 << 10,
	MAX_INTERPRETER_SIZE = 32 << 10,
	MAX_TEXT_SIZE = 1 << 30,
	MAX_GLOBAL_SIZE = 64 << 10,
	TRACE_ENTRY_SIZE = 16, // The instructions that follow the pattern below, up to the jump.
	EXIT_STATE_SIZE = 2 * 16 * 8, // Sixteen registers of each kind.
	MAX_TRACE_HEAD = 512,
	MAX_TRACE_SIZE = 64 << 10,
	SEARCH_STEP = 1024,
	BRANCH_TARGET_MARK = 0xfa1e0ff3, // endbr64
};

/* Instructions to search for. */
struct byte_pattern {
	const int16_t *bytes;
	size_t size;
};

enum { ANY = -1 };
#define ANY32 ANY, ANY, ANY, ANY
#define PATTERN(name, ...) \
	static const int16_t name##_bytes[] = { __VA_ARGS__ }; \
	static const struct byte_pattern name = { name##_bytes, ARRAY_SIZE(name##_bytes) }

// push rbp; push rbx; push r15; push r14; sub rsp, 40
PATTERN(prologue, 0x55, 0x53, 0x41, 0x57, 0x41, 0x56, 0x48, 0x83, 0xec, 0x28);

// pop r14; pop r15; pop rbx; pop rbp
PATTERN(epilogue, 0x41, 0x5e, 0x41, 0x5f, 0x5b, 0x5d);

// add r14, DISPATCH; mov [rbp + cframe], rsp; mov [r14 + cur_L], rbp; mov dword [r14 + vmstate], ...
PATTERN(links_frame, 0x49, 0x81, 0xc6, ANY32, 0x48, 0x89, 0x65, LJ_THREAD_C_FRAME, 0x49, 0x89, 0xae, ANY32,
	0x41, 0xc7, 0x86, ANY32);
enum { AT_DISPATCH = 3, AT_RUNNING_THREAD = 14, AT_STATE = 21 };

// mov rcx, [r14 + trace]; mov rax, [rcx + rax * 8]; mov rax, [rax + mcode]; mov rbp, [rsp + L];
// mov [r14 + jit_base], rdx; mov [r14 + ...], rbp
PATTERN(enters_trace, 0x49, 0x8b, 0x8e, ANY32, 0x48, 0x8b, 0x04, 0xc1, 0x48, 0x8b, 0x40, LJ_TRACE_CODE, 0x48,
	0x8b, 0x6c, 0x24, LJ_C_FRAME_THREAD, 0x49, 0x89, 0x96, ANY32, 0x49, 0x89, 0xae, ANY32);
enum { AT_TRACES = 3, AT_TRACE_BASE = 23 };

// push r13; push r12; push r11; push r10
PATTERN(exit_begins, 0x41, 0x55, 0x41, 0x54, 0x41, 0x53, 0x41, 0x52);

// mov r12, [rcx]; mov rsp, rcx
PATTERN(exit_ends, 0x4c, 0x8b, 0x21, 0x48, 0x89, 0xcc);

// mov rdx, rbp
PATTERN(restores_base, 0x48, 0x89, 0xea);

// mov rdx, [REGISTER + base]
PATTERN(reloads_base, 0x48, 0x8b, ANY, LJ_THREAD_BASE);

// mov dword [r14 + OFFSET], VALUE
PATTERN(stores_constant, 0x41, 0xc7, 0x86, ANY32, ANY32);
enum { AT_OFFSET = 3, AT_VALUE = 7, REGISTER_STORE_SIZE = 7 };

static bool matches(struct byte_pattern pattern, const uint8_t *bytes)
{
	for (size_t i = 0; i < pattern.size; i++) {
		if (pattern.bytes[i] != ANY && pattern.bytes[i] != bytes[i])
			return false;
	}
	return true;
}

static const uint8_t *search(struct byte_pattern pattern, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at + pattern.size <= size; at++) {
		if (matches(pattern, bytes + at))
			return bytes + at;
	}
	return NULL;
}

static bool is_entry(struct image *image, uint64_t elf_vaddr)
{
	uint8_t bytes[sizeof(uint32_t) + ARRAY_SIZE(prologue_bytes)];
	return image_read(image, elf_vaddr, bytes, sizeof(bytes)) &&
	       matches(prologue, bytes + (LJ_GET(uint32_t, bytes, 0) == BRANCH_TARGET_MARK ? 4 : 0));
}

static bool read_offsets(const uint8_t *bytes, struct lua_range code, struct lua_interpreter *found)
{
	size_t size = code.end - code.start;
	const uint8_t *link = search(links_frame, bytes, size), *enter = search(enters_trace, bytes, size),
		      *exit = search(exit_begins, bytes, size), *exit_end = search(exit_ends, bytes, size);
	if (!link || !enter || !exit || !exit_end)
		return false;
	int64_t dispatch = LJ_GET(int32_t, link, AT_DISPATCH);
	uint64_t entered = code.start + (uint64_t)(enter - bytes) + enters_trace.size;
	*found = (struct lua_interpreter){
		code,
		{ entered, entered + TRACE_ENTRY_SIZE },
		{ code.start + (uint64_t)(exit - bytes),
		  code.start + (uint64_t)(exit_end - bytes) + exit_ends.size },
		.dispatch_offset = (uint64_t)dispatch,
		.running_thread_offset = (uint64_t)(dispatch + LJ_GET(int32_t, link, AT_RUNNING_THREAD)),
		.trace_base_offset = (uint64_t)(dispatch + LJ_GET(int32_t, enter, AT_TRACE_BASE)),
		.traces_offset = (uint64_t)(dispatch + LJ_GET(int32_t, enter, AT_TRACES)),
	};
	return dispatch + LJ_GET(int32_t, link, AT_STATE) == LJ_GLOBAL_STATE &&
	       found->dispatch_offset < MAX_GLOBAL_SIZE && found->traces_offset < found->dispatch_offset &&
	       found->trace_base_offset == found->running_thread_offset + LJ_SLOT;
}

static bool read_interpreter(struct image *image, struct lua_range code, struct lua_interpreter *found)
{
	size_t size = code.end - code.start;
	if (size < MIN_INTERPRETER_SIZE || size > MAX_INTERPRETER_SIZE)
		return false;
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	return image_read(image, code.start, bytes, size) && read_offsets(bytes, code, found);
}

/* It has no symbol in a stripped file, but one entry of unwind data, and lua_pcall calls it. */
static bool find_by_call(struct image *image, struct lua_interpreter *found)
{
	struct symbol pcall;
	uint8_t bytes[MAX_PCALL_SIZE];
	if (!image_find_symbol(image, "lua_pcall", false, &pcall) || pcall.size > sizeof(bytes) ||
	    !image_read(image, pcall.elf_vaddr, bytes, pcall.size))
		return false;
	AUTO_FREE struct addresses callees =
		insn_outside_targets(HOST_MACHINE, bytes, pcall.size, pcall.elf_vaddr);
	vec_for_each(callee, &callees) {
		struct lua_range code;
		if (is_entry(image, *callee) &&
		    image_function_bounds(image, *callee, &code.start, &code.end) &&
		    read_interpreter(image, code, found))
			return true;
	}
	return false;
}

/* A program that links it in may export nothing. Few others import what its errors need. */
static bool find_by_size(struct image *image, struct lua_interpreter *found)
{
	if (!image_imports(image, "_Unwind_GetCFA") || !image_imports(image, "__register_frame"))
		return false;
	size_t count;
	const struct segment *segments = image_segments(image, &count);
	for (const struct segment *segment = segments; segment < segments + count; segment++) {
		uint64_t size = segment->executable ? MIN(segment->file_size, MAX_TEXT_SIZE) : 0;
		for (uint64_t at = 0; at < size; at += MIN_INTERPRETER_SIZE) {
			struct lua_range code;
			if (image_function_bounds(image, segment->vaddr + at, &code.start, &code.end) &&
			    read_interpreter(image, code, found))
				return true;
		}
	}
	return false;
}

static void *examine(struct image *image)
{
	struct symbol symbol;
	struct lua_interpreter found;
	bool is_exported = image_find_symbol(image, LUAJIT_SYMBOL, false, &symbol);
	if ((is_exported && find_by_call(image, &found)) || find_by_size(image, &found))
		return xmemdup(&found, sizeof(found));
	return is_exported ? NEW(struct lua_interpreter) : NULL;
}

bool lua_interpreter_is_in(struct image *image)
{
	return image_memo(image, examine);
}

static bool is_unreadable(struct image *image)
{
	const struct lua_interpreter *in_file = image_memo(image, examine);
	return in_file && !in_file->code.end;
}

bool lua_launch_is_unreadable(const struct launch_setup *setup)
{
	CLEANUP(launch_programs_deinit)
	struct launch_programs programs = launch_programs_find(setup, "luajit", is_unreadable);
	return programs.count;
}

static struct lua_range moved(struct lua_range range, uint64_t bias)
{
	return (struct lua_range){ range.start + bias, range.end + bias };
}

bool lua_interpreter_find(const struct mapping *mapping, struct lua_interpreter *interpreter_out)
{
	const struct lua_interpreter *in_file = image_memo(mapping->image, examine);
	if (!in_file || !in_file->code.end)
		return false;
	*interpreter_out = *in_file;
	interpreter_out->code = moved(in_file->code, mapping->bias);
	interpreter_out->enters_trace = moved(in_file->enters_trace, mapping->bias);
	interpreter_out->leaves_trace = moved(in_file->leaves_trace, mapping->bias);
	return true;
}

bool lua_call_keeps_base(struct memory *memory, uint64_t return_addr)
{
	uint8_t bytes[12];
	if (!memory_read(memory, return_addr, bytes, sizeof(bytes)))
		return false;
	const uint8_t *restore = search(restores_base, bytes, sizeof(bytes));
	return restore && !search(reloads_base, bytes, (size_t)(restore - bytes));
}

/* How many registers are on the stack, or -1. */
static int count_pushed(struct walk *walk)
{
	// For each count: where the instruction that comes next begins in the pattern.
	static const uint8_t in_prologue[] = { 0, 1, 2, 4, 6 }, in_epilogue[] = { 6, 5, 4, 2, 0 };
	enum { BEFORE = 6 };

	uint8_t bytes[BEFORE + ARRAY_SIZE(prologue_bytes)];
	if (!image_read(walk->mapping->image, walk_pc(walk) - walk->mapping->bias - BEFORE, bytes,
			sizeof(bytes)))
		return -1;
	for (int count = 0; count < (int)sizeof(in_prologue); count++) {
		if (matches(prologue, bytes + BEFORE - in_prologue[count]) ||
		    matches(epilogue, bytes + BEFORE - in_epilogue[count]))
			return count;
	}
	return -1;
}

enum step_result lua_step_half_frame(struct walk *walk)
{
	static const unsigned pushed[] = { X86_RBP, X86_RBX, X86_R15, X86_R14 };

	// The small routines that share the interpreter's unwind data push nothing.
	int count = count_pushed(walk);
	if (count < 0 && walk_sp(walk) % LUA_STACK_ALIGNMENT == 0)
		return STEP_NOT_MINE;
	uint64_t value, at = walk_sp(walk);
	for (; count > 0; at += sizeof(value)) {
		if (!walk_read(walk, at, &value))
			return STEP_BROKEN;
		regs_set(&walk->regs, pushed[--count], value);
	}
	if (!walk_read(walk, at, &value) || !walk_is_return_address(walk, value))
		return STEP_BROKEN;
	regs_set(&walk->regs, REG_PC, value);
	regs_set(&walk->regs, REG_SP, at + sizeof(value));
	walk->interrupted = false;
	return STEP_CALLER;
}

/* The handler has put all registers below the trace's spill slots, and the thread in the frame pointer. */
bool lua_skip_exit_state(struct walk *walk)
{
	uint64_t first = walk_sp(walk) + EXIT_STATE_SIZE + LJ_C_FRAME_SIZE_IN_TRACE - LJ_C_FRAME_SIZE, thread,
		 pc;
	for (uint64_t at = first;
	     at - first <= LUA_MAX_TRACE_STACK && walk_read(walk, at + LJ_C_FRAME_THREAD, &thread) &&
	     walk_read(walk, at + LJ_C_FRAME_SIZE - LJ_SLOT, &pc);
	     at += LUA_STACK_ALIGNMENT) {
		if (thread == walk_fp(walk) && walk_is_return_address(walk, pc)) {
			regs_set(&walk->regs, REG_SP, at);
			return true;
		}
	}
	return false;
}

static uint32_t number_stored_at(const struct lua_interpreter *interpreter, const uint8_t *bytes)
{
	uint32_t offset = (uint32_t)(LJ_GLOBAL_STATE - interpreter->dispatch_offset);
	return LJ_GET(uint32_t, bytes, AT_OFFSET) == offset && matches(stores_constant, bytes)
		       ? LJ_GET(uint32_t, bytes, AT_VALUE)
		       : 0;
}

/* Near an end of the code's area, less can be read. */
static size_t read_near(struct memory *memory, uint64_t remote_addr, uint8_t *bytes, size_t size)
{
	size_t in_block = MIN(size, SEARCH_STEP - remote_addr % SEARCH_STEP);
	return memory_read(memory, remote_addr, bytes, size)	   ? size
	       : memory_read(memory, remote_addr, bytes, in_block) ? in_block
								   : 0;
}

uint32_t lua_trace_number_after(const struct lua_interpreter *interpreter, struct memory *memory,
				uint64_t remote_addr)
{
	uint8_t bytes[MAX_TRACE_HEAD];
	size_t size = read_near(memory, remote_addr, bytes, sizeof(bytes));
	uint32_t number = 0;
	for (size_t at = 0; !number && at + stores_constant.size <= size; at++)
		number = number_stored_at(interpreter, bytes + at);
	return number;
}

uint32_t lua_trace_number_before(const struct lua_interpreter *interpreter, struct memory *memory,
				 uint64_t remote_addr)
{
	uint8_t bytes[SEARCH_STEP + ARRAY_SIZE(stores_constant_bytes)];
	uint32_t number = 0;
	for (uint64_t end = remote_addr; !number && remote_addr - end < MAX_TRACE_SIZE;) {
		uint64_t start = (end - 1) / SEARCH_STEP * SEARCH_STEP;
		size_t size = MIN(end - 1 + stores_constant.size, remote_addr) - start;
		if (!memory_read(memory, start, bytes, size))
			return 0;
		for (; !number && size >= stores_constant.size; size--)
			number = number_stored_at(interpreter, bytes + size - stores_constant.size);
		end = start;
	}
	return number;
}

/* mov [r14 + jit_base], REGISTER */
uint32_t lua_next_base_store(const struct lua_interpreter *interpreter, const uint8_t *code, uint32_t size,
			     uint32_t offset)
{
	uint32_t field = (uint32_t)(interpreter->trace_base_offset - interpreter->dispatch_offset);
	for (; offset + REGISTER_STORE_SIZE <= size; offset++) {
		const uint8_t *at = code + offset;
		if (LJ_GET(uint32_t, at, AT_OFFSET) == field && (at[0] & 0xfb) == 0x49 && at[1] == 0x89 &&
		    (at[2] & 0xc7) == 0x86)
			return offset + REGISTER_STORE_SIZE;
	}
	return 0;
}
