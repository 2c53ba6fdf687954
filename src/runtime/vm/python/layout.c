#include "runtime/vm/python/layout.h"

#include "base/text.h"
#include "native/image_version.h"

enum { OLDEST_MINOR = 11, NEWEST_MINOR = 14, VERSIONS = NEWEST_MINOR - OLDEST_MINOR + 1 };

/* The parts of Py_Version. Structures still change up to the first release candidate. */
enum { MAJOR_SHIFT = 24, MINOR_SHIFT = 16, MICRO_SHIFT = 8, LEVEL_MASK = 0xf0, LEVEL_CANDIDATE = 0xc0 };

enum { NONE = PYTHON_NO_FIELD, ASKED = 1 << 20, DEBUG_OFFSETS_WORDS = 96 };
#define ASK(word) (ASKED + (word))

#define DEBUG_COOKIE "xdebugpy"

static uint64_t find(struct image *image, const char *name)
{
	struct symbol symbol;
	return image_find_symbol(image, name, false, &symbol) ? symbol.elf_vaddr : 0;
}

/* A program that is linked to libpython may define copies of its variables, but not of its functions. */
bool python_find_loop(struct image *image, struct symbol *loop_out)
{
	return image_find_symbol(image, PYTHON_LOOP_SYMBOL, false, loop_out);
}

/* 0 before 3.11. */
static uint64_t read_version(struct image *image)
{
	uint64_t version = 0, version_vaddr = find(image, "Py_Version");
	if (version_vaddr)
		image_read(image, version_vaddr, &version, sizeof(version));
	return version;
}

char *python_version_text(struct image *image)
{
	uint64_t version = read_version(image);
	if (!version)
		return text_version_after(path_base(image_path(image)), "python");
	return xasprintf("%d.%d.%d", (uint8_t)(version >> MAJOR_SHIFT), (uint8_t)(version >> MINOR_SHIFT),
			 (uint8_t)(version >> MICRO_SHIFT));
}

static bool resolve(int entry, const uint64_t *debug_offsets, int *value_out)
{
	if (entry < ASKED) {
		*value_out = entry;
		return true;
	}
	*value_out = (int)debug_offsets[entry - ASKED];
	return memcmp(debug_offsets, DEBUG_COOKIE, strlen(DEBUG_COOKIE)) == 0 &&
	       debug_offsets[entry - ASKED] < ASKED;
}

static bool load_layout(struct python_layout *layout, unsigned minor, const uint64_t *debug_offsets)
{
	bool sound = true;
#define FIELD(name, ...) \
	sound &= resolve((int[VERSIONS]){ __VA_ARGS__ }[minor - OLDEST_MINOR], debug_offsets, &layout->name);
#include "runtime/vm/python/fields.def"
#undef FIELD
	return sound;
}

struct error *python_vm_init(struct python_vm *vm, struct memory *memory, const struct mapping *mapping)
{
	struct image *image = mapping->image;
	uint64_t runtime = find(image, "_PyRuntime"), version = read_version(image);
	uint64_t debug_offsets[DEBUG_OFFSETS_WORDS];
	unsigned minor = (uint8_t)(version >> MINOR_SHIFT);

	*vm = (struct python_vm){ memory, runtime + mapping->bias };
	if (version >> MAJOR_SHIFT == 3 && minor >= OLDEST_MINOR && minor <= NEWEST_MINOR &&
	    (version & LEVEL_MASK) >= LEVEL_CANDIDATE && runtime &&
	    image_read(image, runtime, debug_offsets, sizeof(debug_offsets)) &&
	    load_layout(&vm->layout, minor, debug_offsets))
		return NULL;
	return error_new(ERROR_UNSUPPORTED,
			 "Python functions are missing, since %s is not a release of CPython 3.%d to 3.%d; "
			 "use one of those%s",
			 mapping->path, OLDEST_MINOR, NEWEST_MINOR,
			 minor > NEWEST_MINOR ? ", or start it with -X perf" : "");
}
