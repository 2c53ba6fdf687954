#include "runtime/vm/python/codes.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtime/vm/python/objects.h"

enum { MAX_CODES = 1 << 16, MAX_KEPT_BYTES = 16 << 20, MAX_LINE_TABLE_SIZE = 1 << 20 };

/* What a code object says. */
struct code_text {
	char *name, *file;
	uint32_t first_line;
	uint8_t *line_table;
	size_t line_table_size;
};

static void code_text_deinit(struct code_text *text)
{
	free(text->name);
	free(text->file);
	free(text->line_table);
}

bool python_has_code(struct python_codes *codes, const struct python_vm *vm, const struct python_frame *frame)
{
	return python_is_a(vm, frame->code, "code", &codes->code_type);
}

/* @return Its stamp, or 0. */
static uint64_t read_code(struct python_codes *codes, const struct python_vm *vm,
			  const struct python_frame *frame, struct code_text *text)
{
	uint64_t code = frame->code;
	if (!python_has_code(codes, vm, frame))
		return 0;
	text->name = python_string(vm, PYTHON_WORD(vm, code, code_name));
	text->file = python_string(vm, PYTHON_WORD(vm, code, code_file));
	if (!text->name || !*text->name || !text->file)
		return 0;
	text->first_line = PYTHON_U32(vm, code, code_first_line);

	uint64_t lines = PYTHON_WORD(vm, code, code_lines);
	size_t size = MIN(PYTHON_WORD(vm, lines, bytes_size), MAX_LINE_TABLE_SIZE);
	text->line_table = memory_copy(vm->memory, lines + (uint64_t)vm->layout.bytes_data, size);
	text->line_table_size = text->line_table ? size : 0;

	uint64_t stamp = hash_bytes(text->line_table, text->line_table_size, text->first_line);
	stamp = hash_bytes(text->file, strlen(text->file), stamp);
	if (python_has_frame_objects(vm))
		python_qualify_name(&codes->qualifier, vm, frame, stamp, &text->name);
	return hash_bytes(text->name, strlen(text->name), stamp);
}

uint64_t python_code_stamp(struct python_codes *codes, const struct python_vm *vm,
			   const struct python_frame *frame)
{
	CLEANUP(code_text_deinit) struct code_text text = { 0 };
	return read_code(codes, vm, frame, &text);
}

static void drop_code(void *pointer)
{
	AUTO_FREE struct python_code *code = pointer;
	function_drop(code->function);
}

static const struct cache_policy policy = { CACHE_IDLE_NS, drop_code };

static void forget_codes(struct python_codes *codes)
{
	cache_clear(&codes->by_stamp, &policy);
	codes->bytes = 0;
}

void python_codes_expire(struct python_codes *codes, uint64_t now_ns)
{
	python_qualifier_expire(&codes->qualifier, now_ns);
	if (!cache_expire(&codes->by_stamp, &policy, now_ns))
		return;
	codes->bytes = 0;
	map_for_each(entry, &codes->by_stamp.older)
		codes->bytes += ((const struct python_code *)entry->pointer)->line_table_size;
}

void python_codes_deinit(struct python_codes *codes)
{
	forget_codes(codes);
	python_qualifier_deinit(&codes->qualifier);
}

/* Every module's body has the same name, and so has every lambda at its top level. */
static struct function *create_function(const char *name, const char *file, uint32_t line)
{
	AUTO_FREE char *placed = NULL;
	if (strcmp(name, "<module>") == 0)
		placed = xasprintf("%s %s", name, path_base(file));
	else if (*name == '<' && !strchr(name, '.'))
		placed = xasprintf("%s %s:%u", name, path_base(file), line);
	return function_create(placed ?: name, file, line, NULL);
}

const struct python_code *python_code_find(struct python_codes *codes, const struct python_vm *vm,
					   const struct python_frame *frame, uint64_t stamp)
{
	struct python_code *code = cache_get(&codes->by_stamp, stamp);
	CLEANUP(code_text_deinit) struct code_text text = { 0 };
	if (code || !stamp || read_code(codes, vm, frame, &text) != stamp)
		return code;

	if (cache_count(&codes->by_stamp) == MAX_CODES || codes->bytes > MAX_KEPT_BYTES)
		forget_codes(codes);
	code = xmalloc(sizeof(*code) + text.line_table_size);
	*code = (struct python_code){ create_function(text.name, text.file, text.first_line),
				      text.line_table_size };
	if (text.line_table)
		memcpy(code->line_table, text.line_table, text.line_table_size);
	codes->bytes += text.line_table_size;
	return cache_insert(&codes->by_stamp, stamp)->pointer = code;
}
