#include "runtime/vm/ruby/layout.h"

static const struct ruby_layout layouts[] = {
	{ 3, 1, .frame_size = 64, .frame_jit_return = 56, .body_lines = 120, .last_operator_id = 169,
	  .singleton_flag = 1 << 12, .class_style = RUBY_CLASS_IVAR_TABLE, .fixed_slots = true,
	  .tagged_first_line = true, .thread_context = 40, .thread_ready_link = 104, .thread_tid = 88,
	  .fork_keeps_tid = true },
	{ 3, 2, .frame_size = 64, .frame_jit_return = 56, .body_lines = 112, .last_operator_id = 169,
	  .singleton_flag = 1 << 12, .class_style = RUBY_CLASS_IVAR_SHAPES, .thread_context = 48,
	  .thread_ready_link = 56, .native_tid = 16, .fork_keeps_tid = true },
	{ 3, 3, .frame_size = 56, .frame_jit_return = 48, .body_lines = 112, .last_operator_id = 169,
	  .singleton_flag = 1 << 12, .class_style = RUBY_CLASS_FIELDS, .class_name = 152,
	  .class_attached = 128, .thread_context = 48, .thread_ready_link = 72, .native_tid = 24 },
	{ 3, 4, .frame_size = 56, .frame_jit_return = 48, .body_lines = 112, .last_operator_id = 170,
	  .singleton_flag = 1 << 13, .class_style = RUBY_CLASS_FIELDS, .class_name = 152,
	  .class_attached = 128, .thread_context = 48, .thread_ready_link = 72, .native_tid = 24 },
	{ 4, 0, .frame_size = 56, .frame_jit_return = 48, .body_lines = 112, .last_operator_id = 171,
	  .singleton_flag = 1 << 13, .class_style = RUBY_CLASS_FIELDS, .class_name = 152,
	  .class_attached = 136, .has_zjit = true, .thread_context = 48, .thread_ready_link = 72,
	  .native_tid = 24 },
};

static bool read_constant(struct image *image, const char *name, void *bytes, size_t size)
{
	struct symbol symbol;
	return image_find_symbol(image, name, false, &symbol) &&
	       image_read(image, symbol.elf_vaddr, bytes, size);
}

struct error *ruby_layout_of_image(struct image *image, const struct ruby_layout **layout_out)
{
	char engine[sizeof("ruby")];
	int32_t version[2];
	*layout_out = NULL;
	if (!read_constant(image, "ruby_engine", engine, sizeof(engine)) ||
	    memcmp(engine, "ruby", sizeof(engine)) != 0 ||
	    !read_constant(image, "ruby_api_version", version, sizeof(version)))
		return NULL;

	const struct ruby_layout *last = &layouts[ARRAY_SIZE(layouts) - 1];
	for (const struct ruby_layout *layout = layouts; layout <= last; layout++) {
		if (layout->major == version[0] && layout->minor == version[1]) {
			*layout_out = layout;
			return NULL;
		}
	}
	return error_new(ERROR_UNSUPPORTED,
			 "cannot read Ruby %d.%d, so " RUBY_FALLBACK "; use Ruby %d.%d to %d.%d", version[0],
			 version[1], layouts->major, layouts->minor, last->major, last->minor);
}
