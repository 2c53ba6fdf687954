/* CPython, read from outside. */
#include "runtime/vm/python/capture.h"
#include "runtime/vm/python/stepper.h"
#include "runtime/vm/python/stripped.h"

/* A program may start its VM late, or never. Searches are this far apart for each byte that they read. */
enum { SEARCH_PAUSE_NS_PER_BYTE = 40 };

static void find_vm(struct python *python)
{
	struct python_binary *binary = python->binary;
	struct python_vm *vm = &python->vm;
	if (python_has_frame_objects(vm) && (!binary->runtime_vaddr || !binary->loop.size) &&
	    memory_now_ns(vm->memory) >= python->next_search_ns) {
		size_t searched = python_search_process(binary, python->image, vm, python->bias);
		python->next_search_ns = memory_now_ns(vm->memory) + searched * SEARCH_PAUSE_NS_PER_BYTE;
	}
	if (!vm->runtime && binary->runtime_vaddr) {
		vm->runtime = python->bias + binary->runtime_vaddr;
		python_publish_reader(python->target->capture_plan, vm);
	}
}

static void poll(struct runtime *runtime, UNUSED bool last)
{
	struct python *python = container_of(runtime, struct python, runtime);
	find_vm(python);
	python_lasting_codes_expire(&python->compact.lasting, memory_now_ns(python->vm.memory));
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	struct python_vm vm = { target->process->memory };
	struct python_binary *binary =
		mapping->image && memory_exists(vm.memory) ? python_binary_of(mapping->image) : NULL;
	if (!binary)
		return NULL;
	TRY(python_layout_load(&vm.layout, binary, mapping));
	if (memory_is_denied(vm.memory))
		return error_new(
			ERROR_DENIED,
			"Python functions are missing, since the memory of process %d cannot be read; %s",
			target->process->pid, MEMORY_REMEDY);

	struct python *python = NEW(struct python);
	*python = (struct python){ { .stepper = python_stepper, .max_delay_ns = RUNTIME_LONGEST_DELAY_NS },
				   target,
				   image_hold(mapping->image),
				   mapping->bias,
				   binary,
				   vm };
	python_compact_init(&python->compact, target->capture_plan);
	find_vm(python);
	*runtime_out = &python->runtime;
	return NULL;
}

static char *thread_name(struct runtime *runtime, pid_t tid)
{
	struct python *python = container_of(runtime, struct python, runtime);
	return python_thread_name(&python->thread_names, &python->vm,
				  process_own_tid(python->target->process, tid));
}

static void detach(struct runtime *runtime)
{
	struct python *python = container_of(runtime, struct python, runtime);
	python_threads_deinit(&python->thread_names.threads);
	python_compact_deinit(&python->compact);
	image_drop(python->image);
	free(python);
}

static bool is_in(struct image *image)
{
	return python_binary_of(image);
}

static void read_release(struct image *image, struct runtime_release *release)
{
	release->version = python_version_text(python_binary_of(image));
}

const struct runtime_ops python_ops = {
	.name = "CPython",
	.is_interpreter = true,
	.release = { .read = read_release, .is_in = is_in },
	.attach = attach,
	.poll = poll,
	.thread_name = thread_name,
	.detach = detach,
};
