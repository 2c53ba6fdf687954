#include "runtime/vm/python/stripped.h"

enum { WORD = sizeof(uint64_t), CHUNK_SIZE = 64 << 10, MAX_SEARCHED_SIZE = 256 << 20 };

static bool is_runtime(const struct python_vm *vm, uint64_t runtime)
{
	uint64_t main = PYTHON_WORD(vm, runtime, main_interpreter);
	return main && PYTHON_WORD(vm, runtime, first_interpreter) &&
	       PYTHON_WORD(vm, PYTHON_WORD(vm, main, first_thread), thread_interpreter) == main;
}

static uint64_t search_chunk(const struct python_vm *vm, uint64_t start, size_t size)
{
	AUTO_FREE uint32_t *flags = memory_copy(vm->memory, start, size);
	for (size_t at = 0; flags && at + WORD <= size; at += WORD) {
		uint64_t runtime = start + at - (uint64_t)vm->layout.runtime_started;
		if (flags[at / sizeof(*flags)] == 1 && is_runtime(vm, runtime))
			return runtime;
	}
	return 0;
}

/* Before 3.10 _PyRuntime is in .bss. */
static size_t search_for_runtime(struct python_binary *binary, const struct image *image,
				 const struct python_vm *vm, uint64_t bias)
{
	size_t count, searched = 0;
	const struct segment *segments = image_segments(image, &count);
	for (const struct segment *segment = segments; segment < segments + count; segment++) {
		for (uint64_t at = roundup(segment->vaddr + segment->file_size, WORD) - segment->vaddr;
		     at < segment->memory_size && searched < MAX_SEARCHED_SIZE; at += CHUNK_SIZE) {
			size_t size = MIN(segment->memory_size - at, CHUNK_SIZE);
			uint64_t runtime = search_chunk(vm, bias + segment->vaddr + at, size);
			searched += size;
			if (runtime) {
				binary->runtime_vaddr = runtime - bias;
				return searched;
			}
		}
	}
	return searched;
}

/* An interpreter points to the function that runs its frames, unless a debugger has put in its own. */
static void find_loop(struct python_binary *binary, struct image *image, const struct python_vm *vm,
		      uint64_t bias)
{
	uint64_t interpreter = PYTHON_WORD(vm, bias + binary->runtime_vaddr, main_interpreter);
	uint64_t loop = PYTHON_WORD(vm, interpreter, interpreter_loop) - bias, start, end;
	if (interpreter && image_function_bounds(image, loop, &start, &end) && start == loop &&
	    end - start >= PYTHON_MIN_LOOP_SIZE)
		python_set_loop(binary, image, (struct python_range){ start, end - start });
}

size_t python_search_process(struct python_binary *binary, struct image *image, const struct python_vm *vm,
			     uint64_t bias)
{
	size_t searched = binary->runtime_vaddr ? 0 : search_for_runtime(binary, image, vm, bias);
	if (binary->runtime_vaddr && !binary->loop.size)
		find_loop(binary, image, vm, bias);
	return searched;
}
