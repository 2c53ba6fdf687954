// Keeps out libiberty.h, whose allocators have the names of ours.
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <stddef.h>

#include <libiberty/demangle.h>

#include "base/text.h"
#include "native/image.h"

/* The demanglers work on the stack, in proportion to the name. */
enum { MAX_MANGLED_LENGTH = 2048 };

static void append(const char *text, size_t length, void *out)
{
	if (((struct buffer *)out)->count < FUNCTION_MAX_TEXT)
		buffer_put(out, text, length);
}

/* Pieces and specialised copies that a compiler split off count as the function itself. */
static void cut_clone_suffix(char *name)
{
	static const char *const suffixes[] = { ".cold",  ".part.",	".isra.",   ".constprop.",
						".llvm.", ".lto_priv.", ".__uniq.", ".localalias" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(name, suffixes[i]);
		if (suffix && suffix != name)
			*suffix = '\0';
	}
}

static bool demangle(const char *name, struct buffer *out)
{
	if (name[0] != '_' || strlen(name) > MAX_MANGLED_LENGTH)
		return false;
	// Rust first: its older scheme is also valid C++.
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, out))
		return true;
	out->count = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_OPTS, append, out);
}

char *symbol_display_name(const char *mangled)
{
	AUTO_FREE char *name = xstrndup(mangled, strcspn(mangled, "@"));
	cut_clone_suffix(name);

	struct buffer out = { 0 };
	if (!demangle(name, &out)) {
		out.count = 0;
		buffer_puts(&out, name);
	}
	if (text_ends_with(mangled, "@plt"))
		buffer_puts(&out, "@plt");
	return buffer_text(&out);
}
