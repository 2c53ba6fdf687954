#include "runtime/vm/php/announced.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

/*
 * A bare [HOST] section is global. If the user has set the option, the section is instead that of a host
 * that does not exist, and so the user's value stands.
 */
static const char settings[] = "[HOST${opcache.jit_debug}]\nopcache.jit_debug=0x100\n";

void php_prepare_launch(struct launch_setup *setup)
{
	const char *folder = launch_scratch_dir(setup);
	if (!folder || strchr(folder, ':'))
		return;
	AUTO_FREE char *path = xasprintf("%s/jitsight.ini", folder);
	AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || fd_write_all(fd, settings, strlen(settings)) != 0)
		return;

	// An empty entry in the list means PHP's usual folder, but an empty list means none.
	const char *theirs = launch_getenv(setup, "PHP_INI_SCAN_DIR");
	AUTO_FREE char *list = xasprintf("%s%s%s", theirs ?: "", theirs && !*theirs ? "" : ":", folder);
	launch_setenv(setup, "PHP_INI_SCAN_DIR", list);
}

/* TRACE-4$fib$2, JIT$fib, JIT$$leave_throw */
struct parsed_name php_parse_name(char *text, const char *file)
{
	const char *name = text_after(text, "JIT$$") ?: text_after(text, "jit$$");
	if (name)
		return name_parser_stub(name);

	const char *tier = PHP_FUNCTION_TIER;
	char *first = strchr(text, '$'), *last = strrchr(text, '$');
	if (text_after(text, "TRACE-") && first != last) {
		tier = PHP_TRACING_TIER;
		*last = '\0';
	} else if (!text_after(text, "JIT$")) {
		return (struct parsed_name){ 0 };
	}
	return (struct parsed_name){ function_create(first + 1, file, 0, NULL),
				     tier_make(CODE_OPTIMIZED, tier) };
}
