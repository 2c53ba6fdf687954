#include "runtime/vm/v8/wasm_names.h"

#define MAGIC "\0asm\1\0\0"
#define NAME_SECTION "name"

enum { SECTION_CUSTOM = 0, SECTION_EXPORT = 7 };
enum { SUBSECTION_MODULE = 0, SUBSECTION_FUNCTIONS = 1 };
enum { EXPORT_FUNCTION = 0 };
enum { MAX_SECTIONS = 1024, MAX_FUNCTIONS = 2 << 20, MAX_HEADER = 16 };

/* A part of the module that is yet to be read. */
struct module_part {
	uint64_t remote_addr, size;
};

struct module_reader {
	struct memory *memory;
	struct wasm_names *names;
	bool failed;
};

static struct cursor load(struct module_reader *reader, struct module_part part, struct buffer *bytes)
{
	if (part.size > WASM_MAX_SECTION)
		return cursor_over(NULL, 0);
	if (memory_read(reader->memory, part.remote_addr, buffer_grow(bytes, part.size), part.size))
		return buffer_cursor(bytes);
	reader->failed = true;
	return cursor_over(NULL, 0);
}

static struct cursor peek(struct module_reader *reader, struct module_part part, struct buffer *bytes)
{
	return load(reader, (struct module_part){ part.remote_addr, MIN(part.size, MAX_HEADER) }, bytes);
}

static void skip(struct module_part *part, uint64_t size)
{
	part->remote_addr += size;
	part->size -= size;
}

/* Splits a section or subsection off @p rest. False at the end, or at damage. */
static bool next_section(struct module_reader *reader, struct module_part *rest, uint8_t *id_out,
			 struct module_part *section_out)
{
	AUTO_BUFFER header = { 0 };
	struct cursor c = peek(reader, *rest, &header);
	*id_out = cursor_u8(&c);
	uint64_t size = cursor_varint(&c), header_size = header.count - c.left;
	if (c.overrun || size > rest->size - header_size)
		return false;
	*section_out = (struct module_part){ rest->remote_addr + header_size, size };
	skip(rest, header_size + size);
	return true;
}

static struct cursor next_string(struct cursor *c)
{
	return cursor_split(c, cursor_varint(c));
}

static bool is_usable(struct cursor name)
{
	return name.left && !memchr(name.next, 0, name.left);
}

static void put_name(struct buffer *text, struct cursor name)
{
	buffer_put_cut(text, (const char *)name.next, name.left, WASM_MAX_NAME);
	buffer_u8(text, 0);
}

/* The first name of a function wins. */
static void add_name(struct wasm_names *names, uint64_t index, struct cursor name)
{
	if (index >= MAX_FUNCTIONS || !is_usable(name) || map_find(&names->offset_by_index, index))
		return;
	map_insert(&names->offset_by_index, index)->value = names->text.count;
	put_name(&names->text, name);
}

static void read_function_names(struct wasm_names *names, struct cursor c)
{
	for (uint64_t count = cursor_varint(&c); count-- && !c.overrun;) {
		uint64_t index = cursor_varint(&c);
		add_name(names, index, next_string(&c));
	}
}

static void read_module_name(struct wasm_names *names, struct cursor c)
{
	struct cursor name = next_string(&c);
	if (names->module || !is_usable(name))
		return;
	struct buffer text = { 0 };
	put_name(&text, name);
	names->module = (char *)text.items;
}

static void read_exports(struct wasm_names *names, struct cursor c)
{
	for (uint64_t count = cursor_varint(&c); count-- && !c.overrun;) {
		struct cursor name = next_string(&c);
		uint8_t kind = cursor_u8(&c);
		uint64_t index = cursor_varint(&c);
		if (kind == EXPORT_FUNCTION && !c.overrun)
			add_name(names, index, name);
	}
}

/* False if @p section is some other custom section. */
static bool read_name_section(struct module_reader *reader, struct module_part section)
{
	AUTO_BUFFER header = { 0 };
	struct cursor c = peek(reader, section, &header), title = next_string(&c);
	if (title.left != strlen(NAME_SECTION) || memcmp(title.next, NAME_SECTION, title.left) != 0)
		return false;
	skip(&section, header.count - c.left);

	// The subsections are in order, and the later ones name locals, types and the like.
	struct module_part part;
	uint8_t id;
	for (int last = -1; next_section(reader, &section, &id, &part) && id > last; last = id) {
		AUTO_BUFFER bytes = { 0 };
		if (id == SUBSECTION_MODULE)
			read_module_name(reader->names, load(reader, part, &bytes));
		else if (id == SUBSECTION_FUNCTIONS)
			read_function_names(reader->names, load(reader, part, &bytes));
	}
	return true;
}

bool wasm_is_module(struct memory *memory, uint64_t remote_addr)
{
	char magic[sizeof(MAGIC)];
	return memory_read(memory, remote_addr, magic, sizeof(magic)) && !memcmp(magic, MAGIC, sizeof(magic));
}

bool wasm_names_read(struct wasm_names *names, struct memory *memory, uint64_t remote_addr, uint64_t size)
{
	if (size < sizeof(MAGIC) || !wasm_is_module(memory, remote_addr))
		return false;
	struct module_reader reader = { memory, names };
	struct module_part rest = { remote_addr, size }, section, exports = { 0 };
	skip(&rest, sizeof(MAGIC));

	bool has_names = false;
	uint8_t id;
	for (unsigned seen = 0; seen < MAX_SECTIONS && next_section(&reader, &rest, &id, &section); seen++) {
		if (id == SECTION_EXPORT)
			exports = section;
		else if (id == SECTION_CUSTOM && !has_names)
			has_names = read_name_section(&reader, section);
	}
	AUTO_BUFFER bytes = { 0 };
	read_exports(names, load(&reader, exports, &bytes));
	return !reader.failed;
}

const char *wasm_names_find(const struct wasm_names *names, uint32_t index)
{
	const struct map_entry *entry = map_find(&names->offset_by_index, index);
	return entry ? (const char *)names->text.items + entry->value : NULL;
}

void wasm_names_deinit(struct wasm_names *names)
{
	buffer_deinit(&names->text);
	map_deinit(&names->offset_by_index);
	free(TAKE(names->module));
}
