#include "source/bpf/witness.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/vec.h"
#include "os/cpus.h"
#include "source/bpf/witness_entry.h"

/* A witness and its sample are stamped in one interrupt, in an order that depends on the kernel. */
#define MAX_SKEW_NS (200 * NS_PER_US)

#define WITHOUT_WITNESS "more samples of short-lived code are ambiguous"

enum { RING_SIZE_FOR_A_CPU = 64 << 10, MAX_WAITING = 4096 };

#define COMPACTING_PROGRAM "witness_or_compact"
#define HOST_PID_NAMESPACE 0xeffffffc // Its inode, which is fixed.

_Static_assert(sizeof(((struct witness_entry *)0)->bytes) == WITNESS_SIZE,
	       "the program copies a whole witness");

extern const unsigned char witness_object[];
extern const unsigned long witness_object_size;

struct waiting {
	VEC(struct witness_entry) entries;
	size_t next;
};

struct witnesses {
	struct bpf_object *object;
	struct ring_buffer *ring;
	int program_fd;
	struct known_codes *known_codes; // NULL unless the program writes compact samples.
	VEC(struct waiting) cpus;
};

static struct waiting *waiting_on(struct witnesses *witnesses, size_t cpu)
{
	vec_extend_to(&witnesses->cpus, cpu + 1);
	return &witnesses->cpus.items[cpu];
}

static int keep_entry(void *context, void *data, UNUSED size_t size)
{
	struct witnesses *witnesses = context;
	const struct witness_entry *entry = data;
	vec_push(&waiting_on(witnesses, entry->cpu)->entries, *entry);
	return 0;
}

static int map_fd(const struct witnesses *witnesses, const char *name)
{
	return bpf_object__find_map_fd_by_name(witnesses->object, name);
}

static bool tell_pid_namespace(struct witnesses *witnesses)
{
	struct stat status;
	if (stat("/proc/self/ns/pid", &status) != 0)
		return false;
	uint64_t ids[] = { status.st_dev, status.st_ino == HOST_PID_NAMESPACE ? 0 : status.st_ino };
	return !bpf_map__set_initial_value(bpf_object__find_map_by_name(witnesses->object, ".rodata"), ids,
					   sizeof(ids));
}

static bool map_known_codes(struct witnesses *witnesses)
{
	void *table = mmap(NULL, sizeof(struct known_codes), PROT_READ | PROT_WRITE, MAP_SHARED,
			   map_fd(witnesses, "known_codes"), 0);
	witnesses->known_codes = table == MAP_FAILED ? NULL : table;
	return witnesses->known_codes;
}

static bool load(struct witnesses *witnesses, const char *program_name)
{
	libbpf_set_print(NULL);
	witnesses->object = bpf_object__open_mem(witness_object, witness_object_size, NULL);
	if (!witnesses->object)
		return false;

	struct bpf_program *chosen = bpf_object__find_program_by_name(witnesses->object, program_name),
			   *program;
	bpf_object__for_each_program(program, witnesses->object)
		bpf_program__set_autoload(program, program == chosen);

	struct bpf_map *entries = bpf_object__find_map_by_name(witnesses->object, "entries"), *map;
	bool compacts = strcmp(program_name, COMPACTING_PROGRAM) == 0;
	bpf_object__for_each_map(map, witnesses->object)
		bpf_map__set_autocreate(map, compacts || map == entries);
	if (compacts && !tell_pid_namespace(witnesses))
		return false;

	AUTO_FREE struct cpu_list cpus = cpus_online();
	uint32_t size = RING_SIZE_FOR_A_CPU;
	while (size < RING_SIZE_FOR_A_CPU * cpus.count)
		size *= 2;
	if (bpf_map__set_max_entries(entries, size) != 0 || bpf_object__load(witnesses->object) != 0)
		return false;
	witnesses->program_fd = bpf_program__fd(chosen);
	witnesses->ring = ring_buffer__new(bpf_map__fd(entries), keep_entry, witnesses, NULL);
	return witnesses->ring && (!compacts || map_known_codes(witnesses));
}

struct witnesses *witnesses_create(void)
{
	static const char *const programs[] = { COMPACTING_PROGRAM, "witness_any", "witness_user" };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		struct witnesses *witnesses = NEW(struct witnesses);
		if (load(witnesses, programs[i]))
			return witnesses;
		int cause = errno;
		witnesses_destroy(witnesses);
		errno = cause;
	}
	return NULL;
}

void witnesses_destroy(struct witnesses *witnesses)
{
	if (witnesses->known_codes)
		munmap(witnesses->known_codes, sizeof(struct known_codes));
	ring_buffer__free(witnesses->ring);
	bpf_object__close(witnesses->object);
	vec_for_each(cpu, &witnesses->cpus)
		vec_free(&cpu->entries);
	vec_free(&witnesses->cpus);
	free(witnesses);
}

struct error *witnesses_check(void)
{
	struct witnesses *witnesses = witnesses_create();
	if (witnesses) {
		witnesses_destroy(witnesses);
		return NULL;
	}
	if (errno == EPERM || errno == EACCES)
		return error_new(ERROR_DENIED,
				 "BPF is denied, so " WITHOUT_WITNESS
				 "; %s CAP_BPF and CAP_PERFMON, outside any seccomp filter that refuses it",
				 geteuid() ? "run as root or with" : "grant");
	return error_new(ERROR_UNSUPPORTED,
			 "the kernel does not take the BPF witness (%s), so " WITHOUT_WITNESS
			 "; use Linux 5.8 or later, with CONFIG_BPF_EVENTS",
			 strerror(errno));
}

int witnesses_program(const struct witnesses *witnesses)
{
	return witnesses->program_fd;
}

void witnesses_watch(struct witnesses *witnesses, int event_fd)
{
	ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, witnesses->program_fd);
}

void witnesses_collect(struct witnesses *witnesses)
{
	vec_for_each(cpu, &witnesses->cpus) {
		// If samples are being lost, nothing takes their witnesses.
		size_t used = cpu->entries.count - MIN(cpu->entries.count - cpu->next, MAX_WAITING);
		vec_splice(&cpu->entries, 0, used, 0);
		cpu->next = 0;
	}
	ring_buffer__consume(witnesses->ring);
}

const uint8_t *witnesses_match(struct witnesses *witnesses, int cpu, const struct event *event)
{
	struct waiting *waiting = waiting_on(witnesses, (size_t)cpu);
	for (size_t at = waiting->next; at < waiting->entries.count; at++) {
		const struct witness_entry *entry = &waiting->entries.items[at];
		if (entry->time_ns > event->time_ns + MAX_SKEW_NS)
			break;
		bool is_old = entry->time_ns + MAX_SKEW_NS < event->time_ns;
		if (is_old || entry->pc == event->sample.regs.value[REG_PC])
			waiting->next = at + 1;
		if (!is_old && waiting->next > at)
			return entry->bytes;
	}
	return NULL;
}

struct known_codes *witnesses_known_codes(const struct witnesses *witnesses)
{
	return witnesses->known_codes;
}

bool witnesses_set_output(struct witnesses *witnesses, int cpu, int event_fd)
{
	return !bpf_map_update_elem(map_fd(witnesses, "outputs"), &cpu, &event_fd, BPF_ANY);
}

bool witnesses_set_plan(struct witnesses *witnesses, pid_t tid, const struct thread_plan *plan)
{
	int fd = map_fd(witnesses, "plans");
	return !(plan ? bpf_map_update_elem(fd, &tid, plan, BPF_ANY) : bpf_map_delete_elem(fd, &tid));
}
