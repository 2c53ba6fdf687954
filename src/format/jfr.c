#include "format/jfr.h"

#include <endian.h>

#include "base/clock.h"

enum { RECORD_METADATA, RECORD_CONSTANTS };
enum { STRING_NULL = 0, STRING_EMPTY = 1, STRING_UTF8 = 3 };
enum { MAJOR_VERSION = 2, COMPRESSED_INTEGERS = 1, CONSTANTS_END_A_FLUSH = 1 };

/* Big-endian. Offsets count from its start. */
struct __attribute__((packed)) jfr_header {
	char magic[4];
	uint16_t major, minor;
	uint64_t size, constants_offset, metadata_offset;
	uint64_t start_wall_ns, duration_ns, start_ticks, ticks_per_second;
	uint32_t features;
};

static const struct jfr_type common_types[JFR_FIRST_OWN_TYPE] = {
	[JFR_BOOLEAN] = { "boolean" },
	[JFR_INT] = { "int" },
	[JFR_LONG] = { "long" },
	[JFR_STRING] = { "java.lang.String" },
	[JFR_CONTENT_TYPE] = { "jdk.jfr.ContentType" },
	[JFR_LABEL] = { "jdk.jfr.Label", .fields = { { "value", JFR_STRING } } },
	[JFR_CATEGORY] = { "jdk.jfr.Category", .fields = { { "value", JFR_STRING, .is_array = true } } },
	[JFR_TIMESTAMP] = { "jdk.jfr.Timestamp", .fields = { { "value", JFR_STRING } } },
	[JFR_TIMESPAN] = { "jdk.jfr.Timespan", .fields = { { "value", JFR_STRING } } },
	[JFR_DATA_AMOUNT] = { "jdk.jfr.DataAmount", .fields = { { "value", JFR_STRING } } },
	[JFR_MEMORY_ADDRESS] = { "jdk.jfr.MemoryAddress" },
};

struct jfr_writer jfr_writer_of(const struct jfr_type *types, unsigned type_count)
{
	return (struct jfr_writer){ types, type_count, xcalloc(type_count, sizeof(struct intern_table)) };
}

void jfr_writer_deinit(struct jfr_writer *writer)
{
	for (unsigned type = 0; type < writer->type_count; type++)
		intern_table_deinit(&writer->pools[type]);
	free(writer->pools);
	buffer_deinit(&writer->events);
	buffer_deinit(&writer->scratch);
}

/* LEB128, except that a ninth byte has eight bits of the number, and is the last. */
void jfr_put_number(struct buffer *out, uint64_t number)
{
	for (unsigned i = 0; i < 8 && number > 0x7f; i++, number >>= 7)
		buffer_u8(out, (uint8_t)(number | 0x80));
	buffer_u8(out, (uint8_t)number);
}

static void put_string(struct buffer *out, const char *text)
{
	buffer_u8(out, text ? STRING_UTF8 : STRING_NULL);
	if (text) {
		jfr_put_number(out, strlen(text));
		buffer_puts(out, text);
	}
}

static size_t count_fields(const struct jfr_type *type)
{
	size_t count = 0;
	while (count < JFR_MAX_FIELDS && type->fields[count].name)
		count++;
	return count;
}

static void put_values(struct buffer *out, const struct jfr_type *type, const struct jfr_value *values)
{
	for (size_t i = 0, count = count_fields(type); i < count; i++) {
		if (type->fields[i].type != JFR_STRING)
			jfr_put_number(out, values[i].number);
		else if (values[i].text && !*values[i].text && !type->is_simple)
			buffer_u8(out, STRING_EMPTY);
		else
			put_string(out, values[i].text);
	}
}

/* A record begins with its size, which includes the bytes that give it. */
static void put_record(struct buffer *out, const struct buffer *body)
{
	size_t digits = 1;
	while ((body->count + digits) >> (7 * digits))
		digits++;
	jfr_put_number(out, body->count + digits);
	buffer_put(out, body->items, body->count);
}

void jfr_add_event(struct jfr_writer *writer, unsigned type, const struct jfr_value *values)
{
	writer->scratch.count = 0;
	jfr_put_number(&writer->scratch, type);
	put_values(&writer->scratch, &writer->types[type], values);
	put_record(&writer->events, &writer->scratch);
}

uint32_t jfr_add_encoded_constant(struct jfr_writer *writer, unsigned type, const struct buffer *encoded)
{
	bool added;
	uint32_t index = intern(&writer->pools[type], encoded->items, encoded->count, &added);
	writer->constants_size += added ? encoded->count : 0;
	return index + 1;
}

uint32_t jfr_add_constant(struct jfr_writer *writer, unsigned type, const struct jfr_value *values)
{
	writer->scratch.count = 0;
	put_values(&writer->scratch, &writer->types[type], values);
	return jfr_add_encoded_constant(writer, type, &writer->scratch);
}

/* After its type come a time and a duration, which no reader needs. */
static struct buffer begin_record(unsigned type)
{
	struct buffer body = { 0 };
	buffer_put(&body, (uint8_t[]){ (uint8_t)type, 0, 0 }, 3);
	return body;
}

static size_t count_constants(const struct jfr_writer *writer, unsigned type)
{
	size_t count = writer->pools[type].keys.count;
	for (const char *const *choice = writer->types[type].choices; choice && *choice; choice++)
		count++;
	return count;
}

static void put_pool(struct buffer *out, const struct jfr_writer *writer, unsigned type)
{
	const char *const *choices = writer->types[type].choices;
	size_t count = count_constants(writer, type);
	jfr_put_number(out, type);
	jfr_put_number(out, count);
	for (size_t i = 0; i < count; i++) {
		jfr_put_number(out, choices ? i : i + 1);
		if (choices) {
			put_string(out, choices[i]);
		} else {
			const struct interned *constant = &writer->pools[type].keys.items[i];
			buffer_put(out, constant->bytes, constant->size);
		}
	}
}

static void put_constants(struct buffer *out, const struct jfr_writer *writer)
{
	// The JDK refuses an empty pool.
	AUTO_VEC(unsigned) types = { 0 };
	for (unsigned type = JFR_FIRST_OWN_TYPE; type < writer->type_count; type++) {
		if (count_constants(writer, type))
			vec_push(&types, type);
	}
	AUTO_BUFFER body = begin_record(RECORD_CONSTANTS);
	jfr_put_number(&body, 0); // The way to an earlier such record.
	buffer_u8(&body, CONSTANTS_END_A_FLUSH);
	jfr_put_number(&body, types.count);
	vec_for_each(type, &types)
		put_pool(&body, writer, *type);
	put_record(out, &body);
}

/* The types are declared in a tree of elements, as in XML. Its texts are indexes into a table before it. */
struct element_tree {
	struct intern_table texts;
	struct buffer elements;
};

enum { MAX_ATTRIBUTES = 4 };

/* It is left out if its value is NULL. */
struct element_attribute {
	const char *name, *value;
};

#define ATTRIBUTES(...) ((const struct element_attribute[MAX_ATTRIBUTES]){ __VA_ARGS__ })

/* The caller then puts that many children. */
static void put_element(struct element_tree *tree, const char *name,
			const struct element_attribute *attributes, size_t children)
{
	size_t count = 0;
	for (size_t i = 0; i < MAX_ATTRIBUTES; i++)
		count += attributes[i].value != NULL;
	jfr_put_number(&tree->elements, intern_string(&tree->texts, name));
	jfr_put_number(&tree->elements, count);
	for (size_t i = 0; i < MAX_ATTRIBUTES; i++) {
		if (!attributes[i].value)
			continue;
		jfr_put_number(&tree->elements, intern_string(&tree->texts, attributes[i].name));
		jfr_put_number(&tree->elements, intern_string(&tree->texts, attributes[i].value));
	}
	jfr_put_number(&tree->elements, children);
}

static const char *id_text(struct element_tree *tree, unsigned type)
{
	AUTO_FREE char *text = xasprintf("%u", type);
	return intern_copy(&tree->texts, text);
}

static void put_annotation(struct element_tree *tree, unsigned type, const char *value)
{
	put_element(tree, "annotation", ATTRIBUTES({ "class", id_text(tree, type) }, { "value", value }), 0);
}

static void put_field(struct element_tree *tree, const struct jfr_field *field)
{
	static const struct {
		unsigned annotation;
		const char *value;
	} units[] = {
		[JFR_TIME] = { JFR_TIMESTAMP, "TICKS" },
		[JFR_DURATION] = { JFR_TIMESPAN, "TICKS" },
		[JFR_EPOCH_MS] = { JFR_TIMESTAMP, "MILLISECONDS_SINCE_EPOCH" },
		[JFR_DURATION_MS] = { JFR_TIMESPAN, "MILLISECONDS" },
		[JFR_BYTES] = { JFR_DATA_AMOUNT, "BYTES" },
		[JFR_ADDRESS] = { JFR_MEMORY_ADDRESS },
	};

	bool is_pooled = field->type >= JFR_FIRST_OWN_TYPE && !field->is_array;
	put_element(tree, "field",
		    ATTRIBUTES({ "name", field->name }, { "class", id_text(tree, field->type) },
			       { "constantPool", is_pooled ? "true" : NULL },
			       { "dimension", field->is_array ? "1" : NULL }),
		    (field->label != NULL) + (field->unit != JFR_NO_UNIT));
	if (field->label)
		put_annotation(tree, JFR_LABEL, field->label);
	if (field->unit)
		put_annotation(tree, units[field->unit].annotation, units[field->unit].value);
}

static void put_type(struct element_tree *tree, unsigned id, const struct jfr_type *type)
{
	const char *const *categories = type->categories;
	bool is_event = categories[0];
	bool is_annotation = id >= JFR_CONTENT_TYPE && id < JFR_FIRST_OWN_TYPE;
	bool is_unit = is_annotation && id >= JFR_TIMESTAMP;
	const char *parent = is_event	     ? "jdk.jfr.Event"
			     : is_annotation ? "java.lang.annotation.Annotation"
					     : NULL;
	size_t fields = count_fields(type);
	put_element(tree, "class",
		    ATTRIBUTES({ "name", type->name }, { "id", id_text(tree, id) }, { "superType", parent },
			       { "simpleType", type->is_simple ? "true" : NULL }),
		    fields + (type->label != NULL) + is_event + is_unit);
	for (size_t i = 0; i < fields; i++)
		put_field(tree, &type->fields[i]);
	if (type->label)
		put_annotation(tree, JFR_LABEL, type->label);
	if (is_event)
		put_element(tree, "annotation",
			    ATTRIBUTES({ "class", id_text(tree, JFR_CATEGORY) }, { "value-0", categories[0] },
				       { "value-1", categories[1] }, { "value-2", categories[2] }),
			    0);
	if (is_unit)
		put_annotation(tree, JFR_CONTENT_TYPE, NULL);
}

static void put_metadata(struct buffer *out, const struct jfr_writer *writer)
{
	struct element_tree tree = { 0 };
	put_element(&tree, "root", ATTRIBUTES({ 0 }), 2);
	put_element(&tree, "metadata", ATTRIBUTES({ 0 }), writer->type_count - JFR_BOOLEAN);
	for (unsigned id = JFR_BOOLEAN; id < writer->type_count; id++)
		put_type(&tree, id, id < JFR_FIRST_OWN_TYPE ? &common_types[id] : &writer->types[id]);
	put_element(&tree, "region", ATTRIBUTES({ "locale", "en_US" }, { "gmtOffset", "0" }), 0);

	AUTO_BUFFER body = begin_record(RECORD_METADATA);
	jfr_put_number(&body, 1); // Its version, which tells whether a later chunk has other types.
	jfr_put_number(&body, tree.texts.keys.count);
	vec_for_each(text, &tree.texts.keys)
		put_string(&body, text->bytes);
	buffer_put(&body, tree.elements.items, tree.elements.count);
	put_record(out, &body);
	intern_table_deinit(&tree.texts);
	buffer_deinit(&tree.elements);
}

void jfr_write(const struct jfr_writer *writer, uint64_t start_wall_ns, uint64_t duration_ns, FILE *out)
{
	AUTO_BUFFER metadata = { 0 };
	AUTO_BUFFER constants = { 0 };
	put_metadata(&metadata, writer);
	put_constants(&constants, writer);

	size_t constants_offset = sizeof(struct jfr_header) + metadata.count + writer->events.count;
	struct jfr_header header = {
		.magic = "FLR",
		.major = htobe16(MAJOR_VERSION),
		.size = htobe64(constants_offset + constants.count),
		.constants_offset = htobe64(constants_offset),
		.metadata_offset = htobe64(sizeof(header)),
		.start_wall_ns = htobe64(start_wall_ns),
		.duration_ns = htobe64(duration_ns),
		.ticks_per_second = htobe64(NS_PER_S),
		.features = htobe32(COMPRESSED_INTEGERS),
	};
	fwrite(&header, sizeof(header), 1, out);
	fwrite(metadata.items, 1, metadata.count, out);
	if (writer->events.count)
		fwrite(writer->events.items, 1, writer->events.count, out);
	fwrite(constants.items, 1, constants.count, out);
}
