#include "runtime/vm/hotspot/names.h"

#include "base/text.h"

enum {
	HIGH_SURROGATE = 0xd800,
	LOW_SURROGATE = 0xdc00,
	SURROGATE_BITS = 10,
	FIRST_SUPPLEMENTARY = 0x10000,
	POOL_ENTRY_TAG = 1, // JDK 8 marks some symbols in their lowest bit.
};

char *hotspot_text_from_utf16(const uint16_t *units, size_t count)
{
	struct buffer text = { 0 };
	for (size_t i = 0; i < count; i++) {
		uint32_t high = units[i] - HIGH_SURROGATE;
		uint32_t low = (i + 1 < count ? units[i + 1] : 0) - LOW_SURROGATE;
		bool pair = (high | low) >> SURROGATE_BITS == 0;
		buffer_utf8(&text, pair ? FIRST_SUPPLEMENTARY + (high << SURROGATE_BITS | low) : units[i]);
		i += pair;
	}
	return buffer_text(&text);
}

/* Class files encode each half of a surrogate pair on its own. */
static char *from_modified_utf8(const uint8_t *bytes, size_t size)
{
	AUTO_FREE uint16_t *units = xcalloc(size, sizeof(*units));
	size_t count = 0;
	for (size_t i = 0; i < size; i++) {
		if ((bytes[i] & 0xc0) == 0x80 && count)
			units[count - 1] = units[count - 1] << 6 | (bytes[i] & 0x3f);
		else
			units[count++] = bytes[i] < 0x80 ? bytes[i] : bytes[i] & 0x1f;
	}
	return hotspot_text_from_utf16(units, count);
}

char *hotspot_symbol(const struct hotspot_vm *vm, uint64_t symbol)
{
	size_t size = MIN((uint16_t)VM_GET(vm, symbol, symbol_length), FUNCTION_MAX_TEXT);
	AUTO_FREE uint8_t *bytes =
		size ? memory_copy(vm->memory, symbol + vm->layout.symbol_text.offset, size) : NULL;
	return bytes && !memchr(bytes, 0, size) ? from_modified_utf8(bytes, size) : NULL;
}

char *hotspot_pool_symbol(const struct hotspot_vm *vm, uint64_t pool, uint64_t index)
{
	if (!index || index >= VM_GET(vm, pool, pool_length))
		return NULL;
	uint64_t entry = memory_u64(vm->memory, pool + vm->layout.pool_size + index * WORD);
	return hotspot_symbol(vm, entry & ~(uint64_t)POOL_ENTRY_TAG);
}

/* The length of the first @p length bytes of @p name without an ending of @p mark and some @p digits. */
static size_t without_number(const char *name, size_t length, const char *mark, const char *digits,
			     size_t kept_of_mark)
{
	size_t end = length, mark_length = strlen(mark);
	while (end && strchr(digits, name[end - 1]))
		end--;
	if (end == length || end < mark_length || memcmp(name + end - mark_length, mark, mark_length) != 0)
		return length;
	return end - mark_length + kept_of_mark;
}

/* Hidden classes end in their address, and lambdas before JDK 21 in a serial number too. */
static size_t stable_length(const char *class)
{
	size_t length = without_number(class, strlen(class), "+0x", "0123456789abcdef", 0);
	return without_number(class, length, "$$Lambda$", "0123456789", strlen("$$Lambda"));
}

bool hotspot_is_lambda(const char *class)
{
	const char *mark = strstr(class, "$$Lambda");
	return mark && mark + strlen("$$Lambda") == class + stable_length(class);
}

char *hotspot_method_name(const char *class, const char *method)
{
	char *name = xasprintf("%.*s.%s", (int)stable_length(class), class, method);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

const char *hotspot_put_type(struct buffer *text, const char *type)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const primitives[] = { "byte", "char", "double", "float",
						  "int",  "long", "short",  "boolean" };

	size_t dimensions = strspn(type, "[");
	type += dimensions;
	if (*type == 'L') {
		for (type++; *type && *type != ';'; type++)
			buffer_u8(text, *type == '/' ? '.' : *type);
	} else {
		const char *letter = *type ? strchr(letters, *type) : NULL;
		buffer_puts(text, letter ? primitives[letter - letters] : "?");
	}
	for (; dimensions; dimensions--)
		buffer_puts(text, "[]");
	return type + (*type != '\0');
}

char *hotspot_class_name(const char *class)
{
	AUTO_FREE char *descriptor =
		*class == '[' ? xstrdup(class) : xasprintf("L%.*s;", (int)stable_length(class), class);
	struct buffer text = { 0 };
	hotspot_put_type(&text, descriptor);
	return buffer_text(&text);
}

char *hotspot_source_path(const char *class, const char *file)
{
	return xasprintf("%.*s%s", (int)(path_base(class) - class), class, file);
}
