#include "runtime/vm/python/layout.h"

enum { NONE = PYTHON_NO_FIELD, ASKED = 1 << 20, DEBUG_OFFSETS_WORDS = 256 };
enum { STEPS = PYTHON_LINE_STEPS, RANGES = PYTHON_LINE_RANGES, SPANS = PYTHON_LINE_SPANS };
#define ASK(word) (ASKED + (word))

enum {
#define FIELD(name, ...) ROW_##name,
#include "runtime/vm/python/fields.def"
#undef FIELD
};

enum { MAX_VERSIONS = 32, FIRST_WITH_PERF_MAP = 3 << PYTHON_MAJOR_SHIFT | 12 << PYTHON_MINOR_SHIFT };

static const struct {
	size_t member;
	int values[MAX_VERSIONS];
} rows[] = {
#define FIELD(name, ...) { offsetof(struct python_layout, name), { __VA_ARGS__ } },
#include "runtime/vm/python/fields.def"
#undef FIELD
};

static size_t count_columns(void)
{
	size_t count = 0;
	while (count < MAX_VERSIONS && rows[ROW_version_major].values[count])
		count++;
	return count;
}

static uint32_t version_of_column(size_t column)
{
	return (uint32_t)rows[ROW_version_major].values[column] << PYTHON_MAJOR_SHIFT |
	       (uint32_t)rows[ROW_version_minor].values[column] << PYTHON_MINOR_SHIFT;
}

static bool load_column(struct python_layout *layout, size_t column, const struct python_binary *binary,
			const struct image *image)
{
	uint64_t described[DEBUG_OFFSETS_WORDS];
	if (rows[ROW_first_interpreter].values[column] >= ASKED &&
	    (!binary->runtime_vaddr ||
	     !image_read(image, binary->runtime_vaddr, described, sizeof(described))))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		int value = rows[i].values[column];
		if (value >= ASKED) {
			if (value - ASKED >= DEBUG_OFFSETS_WORDS || described[value - ASKED] >= ASKED)
				return false;
			value = (int)described[value - ASKED];
		}
		memcpy((char *)layout + rows[i].member, &value, sizeof(value));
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
	size_t last = count_columns() - 1, column = 0;
	while (column < last && version_of_column(column) != series)
		column++;
	AUTO_FREE char *version = python_version_text(binary);
	if (version_of_column(column) != series || binary->is_prerelease) {
		const char *kind = binary->is_prerelease ? "an alpha or beta of " : "";
		return error_new(ERROR_UNSUPPORTED,
				 "Python functions are missing%s, since %s has %sCPython %s; use a release "
				 "of 3.%d to 3.%d",
				 series >= FIRST_WITH_PERF_MAP ? " unless it runs with -X perf" : "",
				 mapping->path, kind, version ?: "of an unknown version",
				 rows[ROW_version_minor].values[0], rows[ROW_version_minor].values[last]);
	}
	if (!load_column(layout, column, binary, mapping->image) || !fits_build(layout, binary))
		return error_new(
			ERROR_UNSUPPORTED,
			"Python functions are missing, since the structures of %s are not those of CPython "
			"%s; use an unchanged build",
			mapping->path, version);
	return NULL;
}
