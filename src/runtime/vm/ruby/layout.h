/* Where CRuby keeps things. It does not describe itself, so this goes by version. Offsets are in bytes. */
#pragma once

#include "base/error.h"
#include "native/image.h"

#define RUBY_FALLBACK "the profile shows native frames only"

/* What all known versions agree on. */
enum {
	RUBY_WORD = 8,

	RUBY_VM_RACTORS = 8, // The head of a ring.
	RUBY_VM_MAIN_RACTOR = 32,
	RUBY_VM_MAIN_THREAD = 40,
	RUBY_THREAD_RACTOR = 24,
	RUBY_THREAD_VM = 32, // A thread begins with its link in the ring of its Ractor's threads.
	RUBY_THREAD_NATIVE = 40, // From 3.2.

	RUBY_ISEQ_BODY = 16,
	RUBY_BODY_SIZE = 4, // In words of bytecode.
	RUBY_BODY_BYTECODE = 8,
	RUBY_BODY_PATH = 64,
	RUBY_BODY_BASE_LABEL = 72,
	RUBY_BODY_LABEL = 80,
	RUBY_BODY_FIRST_LINE = 88,

	RUBY_ENTRY_DEFINITION = 16, // Of a method entry.
	RUBY_ENTRY_OWNER = 32,
	RUBY_DEFINITION_CODE = 8, // An iseq or a C function.
	RUBY_DEFINITION_ID = 32,
	RUBY_DEFINITION_SERIAL = 40,
	RUBY_SVAR_ENTRY = 8,
};

/* Where a class keeps its name, and a singleton class its object. */
enum ruby_class_style { RUBY_CLASS_IVAR_TABLE, RUBY_CLASS_IVAR_SHAPES, RUBY_CLASS_FIELDS };

struct ruby_layout {
	int major, minor;
	unsigned frame_size; // Of a control frame.
	unsigned frame_jit_return;
	unsigned body_lines; // The insns_info of an iseq.
	unsigned last_operator_id;
	uint64_t singleton_flag;
	enum ruby_class_style class_style;
	unsigned class_name, class_attached; // With RUBY_CLASS_FIELDS.
	bool fixed_slots; // All objects have one size, and short strings keep their length in their flags.
	bool tagged_first_line;
	bool has_zjit;
	unsigned thread_context;
	unsigned thread_ready_link; // In the queue for the GVL.
	unsigned thread_tid, native_tid; // One or the other.
	bool fork_keeps_tid; // The main thread of a child still has that of the thread that forked.
};

/** Leaves @p layout_out NULL if @p image is not CRuby. An unknown version is an error. */
struct error *ruby_layout_of_image(struct image *image, const struct ruby_layout **layout_out);
