/* Where CRuby keeps things. It does not describe itself, so this goes by version. */
#pragma once

#include "base/error.h"
#include "native/image.h"

#define RUBY_FALLBACK "the profile shows native frames only"

enum { RUBY_WORD = 8 };

/* Where a class keeps its name, and a singleton class its object. */
enum ruby_class_style { RUBY_IVAR_TABLE, RUBY_IVAR_SHAPES, RUBY_FIELDS };

struct ruby_layout {
#define FIELD(name, ...) unsigned name;
#include "runtime/vm/ruby/fields.def"
#undef FIELD
};

/** Leaves @p layout_out all zeroes if @p image is not CRuby. An unknown version is an error. */
struct error *ruby_layout_of_image(struct image *image, struct ruby_layout *layout_out);
