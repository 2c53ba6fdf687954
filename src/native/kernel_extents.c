#include "native/kernel_extents.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "os/time_namespace.h"

enum { MAX_FUNCTIONS_IN_PROGRAM = 256 }; // The verifier's limit.

/* Not through libbpf, which a build may lack. */
static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* 0 after the last. */
static uint32_t next_program(uint32_t id)
{
	union bpf_attr attr = { .start_id = id };
	return bpf(BPF_PROG_GET_NEXT_ID, &attr) == 0 ? attr.next_id : 0;
}

static void add_program(struct kernel_extents *extents, uint32_t id, uint64_t ahead_ns)
{
	uint64_t starts[MAX_FUNCTIONS_IN_PROGRAM] = { 0 };
	uint32_t sizes[MAX_FUNCTIONS_IN_PROGRAM] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = ARRAY_SIZE(starts),
				      .nr_jited_func_lens = ARRAY_SIZE(sizes),
				      .jited_ksyms = (uintptr_t)starts,
				      .jited_func_lens = (uintptr_t)sizes };
	AUTO_FD fd = bpf(BPF_PROG_GET_FD_BY_ID, &(union bpf_attr){ .prog_id = id });
	union bpf_attr request = { .info = { (uint32_t)fd, sizeof(info), (uintptr_t)&info } };
	if (fd < 0 || bpf(BPF_OBJ_GET_INFO_BY_FD, &request) != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(starts) && starts[i]; i++)
		vec_push(&extents->list, (struct kernel_extent){ starts[i], starts[i] + sizes[i], id,
								 info.load_time - ahead_ns });
}

/* A line is "NAME SIZE USERS DEPENDENTS STATE ADDRESS". */
static void add_modules(struct kernel_extents *extents)
{
	AUTO_FREE char *text = file_read_text("/proc/modules");
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		uint64_t size, start;
		if (sscanf(line, "%*s %" SCNu64 " %*s %*s %*s %" SCNx64, &size, &start) == 2 && start)
			vec_push(&extents->list, (struct kernel_extent){ start, start + size,
									 hash_bytes(line, strcspn(line, " "),
										    start ^ size) });
	}
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_extent *)a)->start, ((const struct kernel_extent *)b)->start);
}

void kernel_extents_update(struct kernel_extents *extents)
{
	struct kernel_extents now = { 0 };
	add_modules(&now);
	vec_for_each(module, &now.list)
		now.mark ^= module->identity;
	for (uint32_t id = 0; (id = next_program(id));)
		now.mark = hash_bytes(&id, sizeof(id), now.mark);
	if (now.mark == extents->mark) {
		vec_free(&now.list);
		return;
	}

	// A program's time is on the kernel's own CLOCK_BOOTTIME.
	uint64_t ahead_ns = clock_read_ns(CLOCK_BOOTTIME) - time_offsets_own().boot_ns - clock_now_ns();
	for (uint32_t id = 0; (id = next_program(id));)
		add_program(&now, id, ahead_ns);
	vec_sort(&now.list, by_start);
	vec_free(&extents->list);
	*extents = now;
}

const struct kernel_extent *kernel_extent_at(const struct kernel_extents *extents, uint64_t address)
{
	size_t next = vec_partition_point(&extents->list, extent, extent->start <= address);
	return next && address < extents->list.items[next - 1].end ? &extents->list.items[next - 1] : NULL;
}
