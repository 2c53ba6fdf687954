#include "runtime/vm/ruby/layout.h"

#include "runtime/common/layout_table.h"

static const struct layout_row rows[] = {
#define FIELD(name, ...) LAYOUT_ROW(struct ruby_layout, name, __VA_ARGS__),
#include "runtime/vm/ruby/fields.def"
#undef FIELD
	{ 0 },
};

static bool read_constant(struct image *image, const char *name, void *bytes, size_t size)
{
	struct symbol symbol;
	return image_find_symbol(image, name, false, &symbol) &&
	       image_read(image, symbol.elf_vaddr, bytes, size);
}

struct error *ruby_layout_of_image(struct image *image, struct ruby_layout *layout_out)
{
	char engine[sizeof("ruby")];
	uint32_t version[2];
	*layout_out = (struct ruby_layout){ 0 };
	if (!read_constant(image, "ruby_engine", engine, sizeof(engine)) ||
	    memcmp(engine, "ruby", sizeof(engine)) != 0 ||
	    !read_constant(image, "ruby_api_version", version, sizeof(version)))
		return NULL;

	struct ruby_layout first = { 0 }, known = { 0 };
	layout_load_column(rows, 0, &first);
	for (size_t column = 0; layout_load_column(rows, column, &known); column++) {
		if (known.version_major == version[0] && known.version_minor == version[1]) {
			*layout_out = known;
			return NULL;
		}
	}
	return error_new(ERROR_UNSUPPORTED,
			 "cannot read Ruby %u.%u, so " RUBY_FALLBACK "; use Ruby %u.%u to %u.%u", version[0],
			 version[1], first.version_major, first.version_minor, known.version_major,
			 known.version_minor);
}
