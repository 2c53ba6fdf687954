#include "runtime/vm/v8/layout.h"

#include "base/text.h"

/* The columns of fields.def. */
static const struct {
	int major, minor, node;
} versions[] = { { 10, 2, 18 }, { 11, 3, 20 }, { 12, 4, 22 }, { 13, 6, 24 }, { 14, 6, 26 } };

static const struct layout_field {
	size_t offset;
	const char *symbol;
	int values[ARRAY_SIZE(versions)];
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

static bool read_exported_int(struct image *image, const char *name, int *value_out)
{
	struct symbol symbol;
	return image_find_symbol(image, name, false, &symbol) &&
	       image_read(image, symbol.elf_vaddr, value_out, sizeof(*value_out));
}

bool v8_image_version(struct image *image, int *major_out, int *minor_out)
{
	return read_exported_int(image, V8_INTERNAL "7Version6major_E", major_out) &&
	       read_exported_int(image, V8_INTERNAL "7Version6minor_E", minor_out);
}

struct error *v8_layout_of_version(int major, int minor, struct v8_layout *layout_out)
{
	AUTO_BUFFER known = { 0 };
	for (size_t column = 0; column < ARRAY_SIZE(versions); column++) {
		if (versions[column].major == major && versions[column].minor == minor) {
			*layout_out = (struct v8_layout){ major, minor };
			for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
				*field_in(layout_out, &fields[i]) = fields[i].values[column];
			return NULL;
		}
		buffer_printf(&known, "%s%d", column ? ", " : "", versions[column].node);
	}
	return error_new(ERROR_UNSUPPORTED, "cannot read V8 %d.%d, only that of Node %s; " V8_FALLBACK_ADVICE,
			 major, minor, buffer_text(&known));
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
		return error_new(
			ERROR_UNSUPPORTED,
			"cannot read a V8 that was built with pointer compression; " V8_FALLBACK_ADVICE);
	return NULL;
}
