/* Julia describes its code through the GDB JIT interface once a variable asks it to. */
#include "base/text.h"
#include "native/image_version.h"
#include "runtime/runtime.h"

static void prepare_launch(struct launch_setup *setup)
{
	launch_setenv_default(setup, "ENABLE_GDBLISTENER", "1");
}

/* julia_fib_38, and jfptr_fib_39 for the wrapper that unboxes its arguments. */
static struct parsed_name unpack_name(char *text, const char *file)
{
	const char *name = text_after(text, "julia_") ?: text_after(text, "japi1_") ?: text_after(text, "japi3_");
	char *serial = strrchr(text, '_');
	uint64_t number;
	if ((!name && !text_after(text, "jfptr_")) || serial <= strchr(text, '_') + 1 ||
	    !text_to_u64(serial + 1, &number))
		return (struct parsed_name){ 0 };
	*serial = '\0';
	return name ? (struct parsed_name){ function_create(name, file, 0, NULL), { CODE_OPTIMIZED, "LLVM" } }
		    : name_parser_stub(text);
}

static void read_release(struct image *image, struct runtime_release *release)
{
	release->version = text_version_after(image_path(image), ".so.");
}

const struct runtime_ops julia_ops = {
	.name = "Julia",
	.hint = { "ijl_gc_collect", "start it with ENABLE_GDBLISTENER=1" },
	.release.read = read_release,
	.parse_name = unpack_name,
	.prepare_launch = prepare_launch,
};
