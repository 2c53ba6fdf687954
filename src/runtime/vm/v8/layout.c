#include "runtime/vm/v8/layout.h"

#include "base/text.h"
#include "runtime/common/layout_table.h"

static const struct layout_row rows[] = {
#define FIELD(name, symbol, ...) LAYOUT_ROW(struct v8_layout, name, __VA_ARGS__),
#include "runtime/vm/v8/fields.def"
#undef FIELD
	{ 0 },
};

static const char *const symbols[] = {
#define FIELD(name, symbol, ...) symbol,
#include "runtime/vm/v8/fields.def"
#undef FIELD
};

#define CONSTANT_PREFIX "v8dbg_"
enum { MAX_CONSTANT = UINT16_MAX };

struct error *v8_layout_of_version(int major, int minor, struct v8_layout *layout_out)
{
	AUTO_BUFFER known = { 0 };
	struct v8_layout layout = { 0 };
	for (size_t column = 0; layout_load_column(rows, column, &layout); column++) {
		if (layout.version_major == major && layout.version_minor == minor) {
			*layout_out = layout;
			return NULL;
		}
		buffer_printf(&known, "%s%d.%d", column ? ", " : "", layout.version_major,
			      layout.version_minor);
	}
	return error_new(ERROR_UNSUPPORTED, "cannot read V8 %d.%d, only %s", major, minor,
			 buffer_text(&known));
}

struct refinement {
	struct v8_layout *layout;
	struct image *image;
};

static bool take_constant(void *context, const struct symbol *symbol)
{
	struct refinement *refinement = context;
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		if (!symbols[i])
			continue;
		// A C++ type may follow, which changes between versions.
		const char *rest = text_after(symbol->name + strlen(CONSTANT_PREFIX), symbols[i]);
		uint32_t value;
		if (rest && (!*rest || text_after(rest, "__")) &&
		    image_read(refinement->image, symbol->elf_vaddr, &value, sizeof(value)) &&
		    value <= MAX_CONSTANT)
			*layout_member(refinement->layout, &rows[i]) = (int)value;
	}
	return true;
}

struct error *v8_layout_refine(struct v8_layout *layout, struct image *image)
{
	image_visit_symbols(image, CONSTANT_PREFIX, false, take_constant,
			    &(struct refinement){ layout, image });
	if (layout->tagged_size != sizeof(uint64_t))
		return error_new(ERROR_UNSUPPORTED,
				 "cannot read a V8 that was built with pointer compression");
	return NULL;
}
