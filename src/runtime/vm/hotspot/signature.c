#include "runtime/vm/hotspot/signature.h"

#include "base/text.h"
#include "runtime/common/name_parser.h"
#include "runtime/vm/hotspot/names.h"

enum {
	TAGS_START = 4, // They follow a 32-bit length.
	TAG_METHOD = 10,
	TAG_INTERFACE_METHOD = 11,
	UNRESOLVED_CLASS = 1, // JDK 8 sets this bit in a class's entry while that is a name.
	MAX_LAMBDA_CONSTANTS = 2048, // Enough for 255 parameters, each of a class of its own.
};

char *hotspot_parameters(const char *descriptor)
{
	AUTO_BUFFER text = { 0 };
	buffer_u8(&text, '(');
	for (const char *rest = text_after(descriptor, "(") ?: ""; *rest && *rest != ')';) {
		if (text.count > 1)
			buffer_puts(&text, ", ");
		rest = hotspot_put_type(&text, rest);
	}
	buffer_u8(&text, ')');
	return name_parser_java_signature(buffer_text(&text));
}

/* An entry of a constant pool that refers to two others. */
struct index_pair {
	uint16_t low, high;
};

static uint64_t entry_address(const struct hotspot_vm *vm, uint64_t pool, uint32_t index)
{
	return pool + vm->layout.pool_size + (uint64_t)index * WORD;
}

static struct index_pair pair_at(const struct hotspot_vm *vm, uint64_t pool, uint32_t index)
{
	uint32_t entry = memory_u32(vm->memory, entry_address(vm, pool, index));
	return (struct index_pair){ (uint16_t)entry, entry >> 16 };
}

static char *class_at(const struct hotspot_vm *vm, uint64_t pool, uint32_t index)
{
	if (vm->layout.pool_resolved_classes.exists)
		return hotspot_pool_symbol(vm, pool, pair_at(vm, pool, index).high);
	uint64_t entry = memory_u64(vm->memory, entry_address(vm, pool, index));
	return hotspot_symbol(vm, entry & UNRESOLVED_CLASS ? entry - UNRESOLVED_CLASS
							   : VM_GET(vm, entry, class_name));
}

static uint8_t tag_at(const struct hotspot_vm *vm, uint64_t pool, uint32_t index)
{
	uint64_t tags = index < VM_GET(vm, pool, pool_length) ? VM_GET(vm, pool, pool_tags) : 0;
	return tags ? memory_u8(vm->memory, tags + TAGS_START + index) : 0;
}

static bool is_method_tag(uint8_t tag)
{
	return tag == TAG_METHOD || tag == TAG_INTERFACE_METHOD;
}

bool hotspot_method_ref_read(const struct hotspot_vm *vm, uint64_t pool, uint32_t index,
			     struct hotspot_method_ref *ref_out)
{
	uint8_t tag = tag_at(vm, pool, index);
	if (!is_method_tag(tag))
		return false;
	struct index_pair call = pair_at(vm, pool, index), member = pair_at(vm, pool, call.high);
	AUTO_FREE char *class = class_at(vm, pool, call.low);
	AUTO_FREE char *name = hotspot_pool_symbol(vm, pool, member.low);
	AUTO_FREE char *descriptor = hotspot_pool_symbol(vm, pool, member.high);
	if (!class || !name || !descriptor)
		return false;
	*ref_out = (struct hotspot_method_ref){ TAKE(class), TAKE(name), TAKE(descriptor),
						tag == TAG_INTERFACE_METHOD };
	return true;
}

void hotspot_method_ref_deinit(struct hotspot_method_ref *ref)
{
	free(ref->class);
	free(ref->name);
	free(ref->descriptor);
}

/* Why a lambda's class may call a method, from the least likely to be its target to the most. */
enum call_purpose { CALL_SUPPORT, CALL_SUPER, CALL_BOXING, CALL_TARGET };

static bool is_box(const char *class)
{
	static const char *const boxes[] = { "Boolean", "Byte", "Character", "Double", "Float",
					     "Integer", "Long", "Number",    "Short" };

	const char *name = text_after(class, "java/lang/");
	for (size_t i = 0; name && i < ARRAY_SIZE(boxes); i++) {
		if (strcmp(name, boxes[i]) == 0)
			return true;
	}
	return false;
}

static enum call_purpose purpose_of(const char *class, const char *name)
{
	if (is_box(class) && (strcmp(name, "valueOf") == 0 || text_ends_with(name, "Value")))
		return CALL_BOXING;
	if (strcmp(name, "<init>") != 0)
		return CALL_TARGET;
	if (strcmp(class, "java/lang/Object") == 0)
		return CALL_SUPER;
	bool serializes = strcmp(class, "java/lang/invoke/SerializedLambda") == 0 ||
			  strcmp(class, "java/io/NotSerializableException") == 0;
	return serializes || hotspot_is_lambda(class) ? CALL_SUPPORT : CALL_TARGET;
}

/* The method that entry @p index refers to, or NULL. The body of a lambda has no overloads. */
static char *describe_call(const struct hotspot_vm *vm, uint64_t pool, uint32_t index,
			   enum call_purpose *purpose_out)
{
	CLEANUP(hotspot_method_ref_deinit) struct hotspot_method_ref ref = { 0 };
	if (!hotspot_method_ref_read(vm, pool, index, &ref))
		return NULL;
	*purpose_out = purpose_of(ref.class, ref.name);
	AUTO_FREE char *method = hotspot_method_name(ref.class, ref.name);
	AUTO_FREE char *parameters = hotspot_parameters(ref.descriptor);
	return xasprintf("%s%s", method, text_after(ref.name, "lambda$") ? "" : parameters);
}

/*
 * The JVM rewrites the operands of bytecodes, but the constants still list all that the class calls: its
 * target, and a few methods that are known. If the target is itself one that boxes, several may be left.
 */
static char *lambda_target(const struct hotspot_vm *vm, uint64_t pool)
{
	uint64_t count = VM_GET(vm, pool, pool_length);
	AUTO_BUFFER targets = { 0 };
	enum call_purpose best = CALL_SUPER;
	for (uint32_t i = 1; count <= MAX_LAMBDA_CONSTANTS && i < count; i++) {
		if (!is_method_tag(tag_at(vm, pool, i)))
			continue;
		enum call_purpose purpose;
		AUTO_FREE char *call = describe_call(vm, pool, i, &purpose);
		if (!call)
			return NULL;
		if (purpose > best) {
			best = purpose;
			targets.count = 0;
		}
		if (purpose == best)
			buffer_printf(&targets, "%s%s", targets.count ? " | " : "", call);
	}
	return targets.count ? xstrdup(buffer_text(&targets)) : NULL;
}

char *hotspot_signature(const struct hotspot_vm *vm, uint64_t body, const char *class_name)
{
	uint64_t pool = VM_GET(vm, body, body_pool);
	AUTO_FREE char *descriptor = hotspot_pool_symbol(vm, pool, VM_GET(vm, body, body_descriptor));
	AUTO_FREE char *parameters = descriptor ? hotspot_parameters(descriptor) : NULL;
	AUTO_FREE char *target = parameters && hotspot_is_lambda(class_name) ? lambda_target(vm, pool) : NULL;
	return target ? xasprintf("%s -> %s", parameters, target) : TAKE(parameters);
}
