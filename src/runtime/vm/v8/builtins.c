#include "runtime/vm/v8/builtins.h"

#include "base/text.h"

#define SYMBOL_PREFIX "Builtins_"
enum { KIND_BYTECODE_HANDLER = 0, MAX_BLOB_SIZE = 64 << 20, MAX_COPIES = 1024, LAST_BUILTIN_SIZE = 32 };

static struct v8_builtin *builtin_at_offset(const struct v8_builtins *builtins, uint64_t offset)
{
	if (offset >= builtins->size)
		return NULL;
	return &builtins->all
			.items[vec_partition_point(&builtins->all, builtin, builtin->offset <= offset) - 1];
}

static void set_name(struct v8_builtin *builtin, const char *name)
{
	builtin->name = name;
	if (text_after(name, "InterpreterEntryTrampoline"))
		builtin->role = BUILTIN_INTERPRETER;
}

static bool take_name(void *context, const struct symbol *symbol)
{
	struct v8_builtins *builtins = context;
	uint64_t offset = symbol->elf_vaddr - builtins->elf_vaddr;
	struct v8_builtin *builtin = builtin_at_offset(builtins, offset);
	if (builtin && builtin->offset == offset)
		set_name(builtin, symbol->name + strlen(SYMBOL_PREFIX));
	return true;
}

static void take_names_from_table(struct v8_builtins *builtins, const struct process *process)
{
	AUTO_FREE struct v8_builtin_name *names =
		v8_read_builtin_names(process, builtins->image, builtins->all.count);
	if (!names)
		return;
	// The handlers come last, so they show whether the table is in step.
	vec_for_each(builtin, &builtins->all) {
		if (builtin->role == BUILTIN_HANDLER && !text_ends_with(names[builtin->id].text, "Handler"))
			return;
	}
	builtins->names = TAKE(names);
	vec_for_each(builtin, &builtins->all)
		set_name(builtin, builtins->names[builtin->id].text);
}

static int by_offset(const void *a, const void *b)
{
	return COMPARE(((const struct v8_builtin *)a)->offset, ((const struct v8_builtin *)b)->offset);
}

static void list_builtins(struct v8_builtins *builtins, const struct v8_isolate *isolate, uint64_t blob)
{
	const struct v8_heap *heap = builtins->heap;
	for (uint32_t id = 0; id < isolate->builtin_count; id++) {
		uint64_t code = isolate->builtin_codes[id];
		vec_push(
			&builtins->all,
			(struct v8_builtin){
				.offset = (uint32_t)(isolate->builtin_entries[id] - blob),
				// A Code that is its own instruction stream holds only a jump to the builtin.
				.size = heap->layout.code_stream
						? v8_field32(heap, code, heap->layout.code_size)
						: UINT32_MAX,
				.id = id,
				.role = v8_code_kind(heap, code) == KIND_BYTECODE_HANDLER ? BUILTIN_HANDLER
											  : BUILTIN_STUB,
			});
	}
	vec_sort(&builtins->all, by_offset);
	builtins->size = vec_last(&builtins->all)->offset + LAST_BUILTIN_SIZE;
	vec_for_each(builtin, &builtins->all) {
		uint32_t end = builtin == vec_last(&builtins->all) ? builtins->size : builtin[1].offset;
		builtin->size = MIN(builtin->size, end - builtin->offset);
	}
}

bool v8_builtins_load(struct v8_builtins *builtins, const struct process *process,
		      const struct v8_isolate *isolate)
{
	uint64_t low = UINT64_MAX, high = 0;
	for (size_t id = 0; id < isolate->builtin_count; id++) {
		low = MIN(low, isolate->builtin_entries[id]);
		high = MAX(high, isolate->builtin_entries[id]);
	}
	const struct mapping *mapping = process_mapping_at(process, low);
	if (!mapping || high - low > MAX_BLOB_SIZE)
		return false;

	list_builtins(builtins, isolate, low);
	builtins->first_entry_slot = (uint64_t)(isolate->builtin_entries - isolate->words) * V8_WORD;
	builtins->first_entry = (uint32_t)(isolate->builtin_entries[0] - low);

	struct symbol blob;
	if (mapping->image == builtins->image)
		builtins->elf_vaddr = low - mapping->bias;
	else if (image_find_symbol(builtins->image, "v8_Default_embedded_blob_code_", true, &blob))
		builtins->elf_vaddr = blob.elf_vaddr;
	if (builtins->elf_vaddr)
		image_visit_symbols(builtins->image, SYMBOL_PREFIX, true, take_name, builtins);
	if (!builtins->all.items[0].name)
		take_names_from_table(builtins, process);
	v8_builtins_add_copy(builtins, process, isolate->remote_addr);
	return true;
}

void v8_builtins_deinit(struct v8_builtins *builtins)
{
	vec_for_each(builtin, &builtins->all)
		code_drop(builtin->code);
	vec_free(&builtins->all);
	free(builtins->names);
	vec_free(&builtins->copies);
	map_deinit(&builtins->return_by_offset);
}

bool v8_builtins_add_copy(struct v8_builtins *builtins, const struct process *process, uint64_t isolate)
{
	uint64_t entry = memory_u64(builtins->heap->memory, isolate + builtins->first_entry_slot);
	const struct mapping *mapping = process_mapping_at(process, entry);
	if (!mapping || v8_builtin_at(builtins, mapping, entry).builtin)
		return false;
	if (builtins->copies.count == MAX_COPIES)
		builtins->copies.count = 0;
	vec_push(&builtins->copies, entry - builtins->first_entry);
	return true;
}

void v8_builtins_unmap(struct v8_builtins *builtins, const struct mapping *mapping)
{
	size_t kept = 0;
	vec_for_each(copy, &builtins->copies) {
		if (*copy >= mapping->end || *copy + builtins->size <= mapping->start)
			builtins->copies.items[kept++] = *copy;
	}
	builtins->copies.count = kept;
}

static struct v8_builtin_place place_in(const struct v8_builtins *builtins, uint64_t blob,
					uint64_t remote_addr)
{
	struct v8_builtin *builtin = builtin_at_offset(builtins, remote_addr - blob);
	return (struct v8_builtin_place){ builtin, builtin ? blob + builtin->offset : 0 };
}

struct v8_builtin_place v8_builtin_at(const struct v8_builtins *builtins, const struct mapping *mapping,
				      uint64_t remote_addr)
{
	if (mapping && mapping->image == builtins->image && builtins->elf_vaddr)
		return place_in(builtins, builtins->elf_vaddr + mapping->bias, remote_addr);
	vec_for_each(copy, &builtins->copies) {
		if (remote_addr - *copy < builtins->size)
			return place_in(builtins, *copy, remote_addr);
	}
	return (struct v8_builtin_place){ 0 };
}

struct code *v8_builtin_code(const struct v8_builtins *builtins, struct v8_builtin_place place)
{
	struct v8_builtin *builtin = place.builtin;
	if (builtin->code)
		return builtin->code;

	AUTO_FREE char *name = builtin->name ? xasprintf("[stub %s]", builtin->name)
					     : xasprintf("[stub builtin-%u]", builtin->id);
	SCOPED(function) function = function_create(name, NULL, 0, NULL);
	builtin->code = code_create(function, (struct tier){ CODE_STUB }, place.start, builtin->size);

	// The file is still there when the process has gone.
	AUTO_FREE uint8_t *bytes = xmalloc(builtin->size);
	if (builtins->elf_vaddr
		    ? image_read(builtins->image, builtins->elf_vaddr + builtin->offset, bytes, builtin->size)
		    : memory_read(builtins->heap->memory, place.start, bytes, builtin->size))
		builtin->code->bytes = TAKE(bytes);
	return builtin->code;
}

struct v8_return_place v8_builtin_return(struct v8_builtins *builtins, struct v8_builtin_place place,
					 uint64_t pc)
{
	const struct code *code = v8_builtin_code(builtins, place);
	uint64_t offset = pc - place.start;
	struct map_entry *entry = map_insert(&builtins->return_by_offset, place.builtin->offset + offset);
	if (!entry->value) {
		struct v8_return_place found =
			v8_find_return(code->bytes, code->bytes ? code->size : 0, offset);
		entry->value = map_pair(found.where + 1, found.at);
	}
	return (struct v8_return_place){ (entry->value >> 32) - 1, (uint32_t)entry->value };
}
