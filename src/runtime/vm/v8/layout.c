#include "runtime/vm/v8/layout.h"

#include "base/text.h"

enum { MAX_COLUMNS = 16 };

static const struct layout_field {
	size_t offset;
	const char *symbol;
	int values[MAX_COLUMNS];
} fields[] = {
#define FIELD(name, symbol, ...) { offsetof(struct v8_layout, name), symbol, { __VA_ARGS__ } },
#include "runtime/vm/v8/fields.def"
#undef FIELD
};

#define CONSTANT_PREFIX "v8dbg_"
enum { MAX_CONSTANT = UINT16_MAX };

static int *field_in(struct v8_layout *layout, const struct layout_field *field)
{
	return (int *)((char *)layout + field->offset);
}

struct error *v8_layout_of_version(int major, int minor, struct v8_layout *layout_out)
{
	AUTO_BUFFER known = { 0 };
	for (size_t column = 0; column < MAX_COLUMNS; column++) {
		struct v8_layout layout;
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			*field_in(&layout, &fields[i]) = fields[i].values[column];
		if (!layout.version_major)
			break;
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
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!fields[i].symbol)
			continue;
		// A C++ type may follow, which changes between versions.
		const char *rest = text_after(symbol->name + strlen(CONSTANT_PREFIX), fields[i].symbol);
		uint32_t value;
		if (rest && (!*rest || text_after(rest, "__")) &&
		    image_read(refinement->image, symbol->elf_vaddr, &value, sizeof(value)) &&
		    value <= MAX_CONSTANT)
			*field_in(refinement->layout, &fields[i]) = (int)value;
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
