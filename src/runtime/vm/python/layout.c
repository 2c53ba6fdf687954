#include "runtime/vm/python/layout.h"

#include "runtime/common/layout_table.h"

enum { NONE = PYTHON_NO_FIELD, ASKED = 1 << 20, DEBUG_OFFSETS_WORDS = 256 };
enum { STEPS = PYTHON_LINE_STEPS, RANGES = PYTHON_LINE_RANGES, SPANS = PYTHON_LINE_SPANS };
#define ASK(word) (ASKED + (word))

enum { FIRST_WITH_PERF_MAP = 3 << PYTHON_MAJOR_SHIFT | 12 << PYTHON_MINOR_SHIFT };

static const struct layout_row rows[] = {
#define FIELD(name, ...) LAYOUT_ROW(struct python_layout, name, __VA_ARGS__),
#include "runtime/vm/python/fields.def"
#undef FIELD
	{ 0 },
};

static bool find_column(struct python_layout *layout, uint32_t series)
{
	for (size_t column = 0; layout_load_column(rows, column, layout); column++) {
		if (series == ((uint32_t)layout->version_major << PYTHON_MAJOR_SHIFT |
			       (uint32_t)layout->version_minor << PYTHON_MINOR_SHIFT))
			return true;
	}
	return false;
}

static bool ask_for_offsets(struct python_layout *layout, const struct python_binary *binary,
			    const struct image *image)
{
	uint64_t described[DEBUG_OFFSETS_WORDS];
	if (layout->first_interpreter < ASKED)
		return true;
	if (!binary->runtime_vaddr || !image_read(image, binary->runtime_vaddr, described, sizeof(described)))
		return false;
	for (const struct layout_row *row = rows; row->values; row++) {
		int *value = layout_member(layout, row);
		if (*value < ASKED)
			continue;
		if (*value - ASKED >= DEBUG_OFFSETS_WORDS || described[*value - ASKED] >= ASKED)
			return false;
		*value = (int)described[*value - ASKED];
	}
	return true;
}

static bool size_fits(int expected, uint64_t stated)
{
	return expected == NONE || !stated || stated == (uint64_t)expected;
}

/*
 * A fork of CPython, or a build that traces references, has objects of other sizes. The words of
 * _Py_DebugOffsets have no names, but one that was added would move those that are compared here.
 */
static bool fits_build(const struct python_layout *layout, const struct python_binary *binary)
{
	int head = layout->object_size, word = sizeof(uint64_t);
	return layout->object_type == head - word && layout->type_name == head + word &&
	       layout->bytes_size == head && layout->string_length == head &&
	       size_fits(layout->size_of_type, binary->size_of_type) &&
	       size_fits(layout->size_of_code, binary->size_of_code) &&
	       size_fits(layout->size_of_frame, binary->size_of_frame) &&
	       (binary->runtime_vaddr || layout->runtime_started != NONE) &&
	       (!layout->free_threaded || layout->free_threaded_kind != NONE);
}

struct error *python_layout_load(struct python_layout *layout, const struct python_binary *binary,
				 const struct mapping *mapping)
{
	uint32_t series = binary->version >> PYTHON_MINOR_SHIFT << PYTHON_MINOR_SHIFT;
	AUTO_FREE char *version = python_version_text(binary);
	if (!find_column(layout, series) || binary->is_prerelease) {
		struct python_layout oldest = { 0 }, newest = { 0 };
		layout_load_column(rows, 0, &oldest);
		layout_load_column(rows, rows->count - 1, &newest);
		const char *kind = binary->is_prerelease ? "an alpha or beta of " : "";
		return error_new(ERROR_UNSUPPORTED,
				 "Python functions are missing%s, since %s has %sCPython %s; use a release "
				 "of 3.%d to 3.%d",
				 series >= FIRST_WITH_PERF_MAP ? " unless it runs with -X perf" : "",
				 mapping->path, kind, version ?: "of an unknown version",
				 oldest.version_minor, newest.version_minor);
	}
	if (!ask_for_offsets(layout, binary, mapping->image) || !fits_build(layout, binary))
		return error_new(
			ERROR_UNSUPPORTED,
			"Python functions are missing, since the structures of %s are not those of CPython "
			"%s; use an unchanged build",
			mapping->path, version);
	return NULL;
}
