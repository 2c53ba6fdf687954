#include "runtime/vm/python/binary.h"

#include <ctype.h>

#include "arch/insn.h"
#include "arch/regs.h"
#include "base/text.h"
#include "native/image_version.h"

#define LOOP_SYMBOL "_PyEval_EvalFrameDefault"
#define RUNTIME_SECTION ".PyRuntime" // From 3.10.
#define DEBUG_COOKIE "xdebugpy" // From 3.13, _PyRuntime begins with this and the version.

/* Structures still change up to the first release candidate. */
enum { LEVEL_MASK = 0xf0, LEVEL_CANDIDATE = 0xc0 };

/* CPython's own types take more than the least. */
enum { MIN_DATA_SIZE = 96 << 10, MAX_DATA_SIZE = 64 << 20, CHUNK_WORDS = 4096 };
enum { MAX_FUNCTION_SIZE = 1 << 20 };

/* The words of a type object from tp_basicsize on, which are the same in every version. */
enum { TYPE_SIZE_OFFSET = 32, TYPE_ITEM_SIZE = 1, TYPE_FLAGS = 17, TYPE_WEAK_LIST = 22, TYPE_DICT = 32 };

/* What `type` has there: its items are members, and it knows where a type has tp_weaklist and tp_dict. */
enum { MEMBER_SIZE = 40, METATYPE_BIT = 31, DICT_TO_WEAK_LIST = 104, MAX_TYPE_SIZE = 4096 };

static bool is_metatype(const uint64_t *words)
{
	return words[TYPE_ITEM_SIZE] == MEMBER_SIZE && words[TYPE_FLAGS] >> METATYPE_BIT == 1 &&
	       words[TYPE_WEAK_LIST] - words[TYPE_DICT] == DICT_TO_WEAK_LIST &&
	       words[TYPE_WEAK_LIST] < words[0] && words[0] < MAX_TYPE_SIZE;
}

/* Goes by numbers alone, since pointers are not relocated in a file. @return The size of a class, or 0. */
static uint64_t search_for_metatype(const struct image *image)
{
	struct segment data;
	if (!image_find_section(image, ".data", &data) || data.file_size < MIN_DATA_SIZE ||
	    data.file_size > MAX_DATA_SIZE)
		return 0;
	uint64_t words[CHUNK_WORDS + TYPE_DICT];
	for (uint64_t at = 0; at < data.file_size; at += CHUNK_WORDS * sizeof(*words)) {
		size_t size = MIN(data.file_size - at, sizeof(words));
		if (!image_read(image, data.vaddr + at, words, size))
			return 0;
		for (size_t i = 0; i + TYPE_DICT < size / sizeof(*words); i++) {
			if (is_metatype(&words[i]))
				return words[i];
		}
	}
	return 0;
}

static uint64_t read_word(const struct image *image, uint64_t elf_vaddr)
{
	uint64_t word;
	return image_read(image, elf_vaddr, &word, sizeof(word)) ? word : 0;
}

static struct python_range find_symbol(struct image *image, const char *name, bool unexported)
{
	struct symbol symbol = { 0 };
	image_find_symbol(image, name, unexported, &symbol);
	return (struct python_range){ symbol.elf_vaddr, symbol.size };
}

/* A build that traces references has a zero in that place, which must not pass for unknown. */
static uint64_t size_of_instances(struct image *image, const char *type_symbol, bool unexported)
{
	uint64_t type = find_symbol(image, type_symbol, unexported).elf_vaddr;
	return type ? read_word(image, type + TYPE_SIZE_OFFSET) ?: UINT64_MAX : 0;
}

/* Shows @p visit each instruction until it returns true. */
static bool any_instruction(struct python_binary *binary, struct image *image, struct python_range function,
			    bool (*visit)(struct python_binary *, struct image *, const struct insn *))
{
	size_t size = MIN(function.size, MAX_FUNCTION_SIZE);
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	if (!size || !image_read(image, function.elf_vaddr, bytes, size))
		return false;
	struct insn insn;
	for (size_t at = 0;
	     at < size && insn_decode(HOST_MACHINE, bytes + at, size - at, function.elf_vaddr + at, &insn);
	     at += insn.size) {
		if (visit(binary, image, &insn))
			return true;
	}
	return false;
}

static uint32_t pack_version(uint8_t major, uint8_t minor, uint8_t micro)
{
	return (uint32_t)major << PYTHON_MAJOR_SHIFT | (uint32_t)minor << PYTHON_MINOR_SHIFT |
	       (uint32_t)micro << PYTHON_MICRO_SHIFT;
}

/* If the instruction points to a text such as "3.9.2" or "3.10.0b1". */
static bool take_version_text(struct python_binary *binary, struct image *image, const struct insn *insn)
{
	char text[16] = "", *at = text;
	if (!insn->constant || !image_read(image, insn->constant, text, sizeof(text) - 1))
		return false;
	uint8_t parts[3];
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if ((i && *at++ != '.') || !isdigit((unsigned char)*at))
			return false;
		parts[i] = (uint8_t)strtoul(at, &at, 10);
	}
	binary->version = pack_version(parts[0], parts[1], parts[2]);
	binary->is_prerelease = *at == 'a' || *at == 'b';
	return true;
}

static uint64_t described_version(const struct image *image, uint64_t runtime_vaddr)
{
	uint64_t cookie = runtime_vaddr ? read_word(image, runtime_vaddr) : 0;
	return memcmp(&cookie, DEBUG_COOKIE, sizeof(cookie)) == 0
		       ? read_word(image, runtime_vaddr + sizeof(cookie))
		       : 0;
}

static void read_version(struct python_binary *binary, struct image *image, bool unexported)
{
	uint64_t constant = find_symbol(image, "Py_Version", unexported).elf_vaddr;
	binary->version = (uint32_t)(constant ? read_word(image, constant)
					      : described_version(image, binary->runtime_vaddr));
	binary->is_prerelease = binary->version && (binary->version & LEVEL_MASK) < LEVEL_CANDIDATE;
	if (binary->version || any_instruction(binary, image, find_symbol(image, "Py_GetVersion", unexported),
					       take_version_text))
		return;

	// The tag of its .pyc files.
	AUTO_FREE char *digits = image_version_after(image, "cpython-3");
	uint64_t minor;
	binary->lacks_micro = true;
	if (digits && text_to_u64(digits, &minor) && minor <= UINT8_MAX)
		binary->version = pack_version(3, (uint8_t)minor, 0);
}

/* A conditional branch never leads to another function. */
static bool take_cold_part(struct python_binary *binary, struct image *image, const struct insn *insn)
{
	uint64_t start, end;
	if (insn->flow != FLOW_BRANCH || !insn->target || python_is_in_loop(binary, insn->target) ||
	    !image_function_bounds(image, insn->target, &start, &end))
		return false;
	binary->cold_loop = (struct python_range){ start, end - start };
	return true;
}

void python_set_loop(struct python_binary *binary, struct image *image, struct python_range loop)
{
	binary->loop = loop;
	if (binary->version < pack_version(3, 11, 0)) // Only there must every call of the loop be known.
		any_instruction(binary, image, loop, take_cold_part);
}

/*
 * A program that is linked to libpython may define copies of its variables, but not of its functions. All
 * that other programs cost is a look at their sections and their data: .symtab is far larger.
 */
static void *examine(struct image *image)
{
	struct python_binary binary = { 0 };
	bool unexported = !find_symbol(image, LOOP_SYMBOL, false).elf_vaddr;
	struct segment section;
	if (image_find_section(image, RUNTIME_SECTION, &section))
		binary.runtime_vaddr = section.vaddr;
	binary.size_of_type =
		unexported ? search_for_metatype(image) : size_of_instances(image, "PyType_Type", false);
	if (unexported && !binary.runtime_vaddr && !binary.size_of_type)
		return NULL;

	binary.runtime_vaddr = find_symbol(image, "_PyRuntime", unexported).elf_vaddr ?: binary.runtime_vaddr;
	binary.size_of_code = size_of_instances(image, "PyCode_Type", unexported);
	binary.size_of_frame = size_of_instances(image, "PyFrame_Type", unexported);
	binary.jit_entry = find_symbol(image, "_PyJIT_Entry", unexported);
	read_version(&binary, image, unexported);
	python_set_loop(&binary, image, find_symbol(image, LOOP_SYMBOL, unexported));
	return binary.version || binary.loop.size || binary.runtime_vaddr ? xmemdup(&binary, sizeof(binary))
									  : NULL;
}

struct python_binary *python_binary_of(struct image *image)
{
	return image_memo(image, examine);
}

char *python_version_text(const struct python_binary *binary)
{
	uint8_t major = (uint8_t)(binary->version >> PYTHON_MAJOR_SHIFT),
		minor = (uint8_t)(binary->version >> PYTHON_MINOR_SHIFT);
	if (!binary->version)
		return NULL;
	if (binary->lacks_micro)
		return xasprintf("%d.%d", major, minor);
	return xasprintf("%d.%d.%d", major, minor, (uint8_t)(binary->version >> PYTHON_MICRO_SHIFT));
}
