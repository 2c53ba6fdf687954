/*
 * The working folder holds a perf.data, with the jitdump and the perf map of its process. Each input takes
 * the place of one of them, and then all go through inspect, inject and the import.
 */
#include <fcntl.h>

#include "base/file.h"
#include "convert/perf_import.h"
#include "fuzz.h"
#include "perf_tools/inject/inject.h"
#include "perf_tools/inspect/inspect.h"
#include "profile/profile.h"

#ifndef FUZZED_FILE
#define FUZZED_FILE "perf.data"
#endif

static void ignore(UNUSED const char *warning)
{
}

static void remove_elf_file(const struct packed_elf *elf)
{
	unlink(elf->path);
}

static struct perf_playback_options open_perf_data(void)
{
	return (struct perf_playback_options){ open("perf.data", O_RDONLY | O_CLOEXEC), "perf.data",
					       "perf.data", .runtimes.jit_dir = ".", .on_warning = ignore };
}

static void try_import(void)
{
	struct perf_playback_options input = open_perf_data();
	AUTO_FD recording = -1;
	SCOPED(profile) profile = profile_create();
	error_destroy(import_perf_data(&input, &recording) ?: profile_read(profile, recording, "the import"));
	close(input.fd);
}

static void try_inject(bool piped)
{
	AUTO_FD output = fuzz_file("", 0);
	struct inject_options options = {
		open_perf_data(), output, "the output", piped, ".", .on_elf_file = remove_elf_file
	};
	struct inject_totals totals;
	error_destroy(inject_run(&options, &totals));
	close(options.input.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FD fd = open(FUZZED_FILE, O_RDWR | O_TRUNC | O_CLOEXEC);
	if (fd_write_all(fd, data, size) != 0 || lseek(fd, 0, SEEK_SET) != 0)
		abort();
	error_destroy(inspect_file(fd, FUZZED_FILE, &(struct inspection){ 0 }));
	try_import();
	try_inject(size % 2);
	return 0;
}
