#include "runtime/vm/hotspot/layout.h"

enum need { OPTIONAL, REQUIRED };

enum {
	PACKED_MAX_BYTES = 5,
	PACKED_BITS = 6,
	PACKED_MORE = 192, // A byte from here up is not the last.
	FIRST_JDK_WITH_BIAS = 20, // It adds 1 to each byte, to keep 0 out of the stream.
};

static struct hotspot_field find(struct hotspot_vmstructs *tables, enum need need, const char *names,
				 const char **missing)
{
	struct hotspot_field field = hotspot_vmstructs_find(tables, names);
	if (!field.exists && need == REQUIRED && !*missing)
		*missing = names;
	return field;
}

struct error *hotspot_layout_load(struct hotspot_layout *layout, struct hotspot_vmstructs *tables,
				  struct memory *memory)
{
	const char *missing = NULL;
#define FIELD(member, need, names) layout->member = find(tables, need, names, &missing);
#define SIZE(member, need, names) layout->member = find(tables, need, names, &missing).offset;
#include "runtime/vm/hotspot/layout.def"
#undef FIELD
#undef SIZE
	if (missing)
		return error_new(ERROR_UNSUPPORTED,
				 "this JVM does not describe %.*s, so its Java frames are not read; "
				 "use a JDK from 8 to 27, or have it write a perf map",
				 (int)strcspn(missing, "|"), missing);

	// JDK 8, which has no security version, calls itself HotSpot 25.
	layout->jdk =
		layout->security_version.exists ? hotspot_field_read(memory, 0, layout->major_version) : 8;
	return NULL;
}

uint32_t hotspot_layout_unpack(const struct hotspot_layout *layout, struct cursor *stream)
{
	uint32_t value = 0, bias = layout->jdk >= FIRST_JDK_WITH_BIAS;
	for (unsigned i = 0; i < PACKED_MAX_BYTES; i++) {
		uint32_t byte = cursor_u8(stream);
		value += (byte - bias) << (i * PACKED_BITS);
		if (byte < PACKED_MORE)
			break;
	}
	return value;
}
