#include "runtime/vm/hotspot/pauses/operations.h"

#include <stdio.h>

#include "base/text.h"

enum { MAX_RING_OFFSET = 512, MAX_MESSAGES = 1024, MAX_OPERATIONS = 1024 };

/* Beyond this, a time does not fit in 63 bits of nanoseconds. */
#define MAX_TIME_S 9e9

/* The last members of a StringEventLog. */
struct message_ring {
	uint32_t length, next, count;
	uint64_t messages_addr;
};

struct ring_message {
	double time_s;
	uint64_t thread;
	uint64_t text_addr; // Of the next member.
	char text[256];
};

static bool read_ring(struct memory *memory, uint64_t address, struct message_ring *ring)
{
	return address && memory_read(memory, address, ring, sizeof(*ring)) && ring->next < ring->length &&
	       ring->count <= ring->length;
}

/* The JVM does not describe the log, but the pointer in each message to its own text gives it away. */
void hotspot_operations_open(struct hotspot_operations *operations, struct memory *memory, uint64_t log_addr)
{
	struct message_ring ring;
	for (uint64_t at = log_addr; log_addr && at < log_addr + MAX_RING_OFFSET; at += WORD) {
		if (read_ring(memory, at, &ring) &&
		    memory_u64(memory, ring.messages_addr + offsetof(struct ring_message, text_addr)) ==
			    ring.messages_addr + offsetof(struct ring_message, text)) {
			operations->ring_addr = at;
			return;
		}
	}
}

static enum operation_kind kind_of(const char *name)
{
	// The first part that the name has decides.
	static const struct {
		const char *part;
		enum operation_kind kind;
	} kinds[] = {
		{ "G1Pause", OPERATION_G1_MARKING },
		{ "G1Concurrent", OPERATION_G1_MARKING },
		{ "CGC_Operation", OPERATION_G1_MARKING },
		{ "MarkEnd", OPERATION_LATER_PAUSE },
		{ "RelocateStart", OPERATION_LATER_PAUSE },
		{ "Shenandoah Final", OPERATION_LATER_PAUSE },
		{ "Shenandoah Init Update", OPERATION_LATER_PAUSE },
		{ "Collect", OPERATION_COLLECTION },
		{ "G1TryInitiateConcMark", OPERATION_COLLECTION },
		{ "ParallelGC", OPERATION_COLLECTION },
		{ "CMS_", OPERATION_COLLECTION },
		{ "MarkStart", OPERATION_COLLECTION },
		{ "ZOperation", OPERATION_COLLECTION },
		{ "Shenandoah", OPERATION_COLLECTION },
	};
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strstr(name, kinds[i].part))
			return kinds[i].kind;
	}
	return OPERATION_OTHER;
}

/* Of "Executing safepoint VM operation: G1CollectFull (System.gc())", all after the colon. Else NULL. */
static const char *operation_in(const char *message)
{
	const char *mark = "VM operation: ", *found = strstr(message, mark);
	if (!text_after(message, "Executing ") || !found || strstr(message, " nested ") ||
	    strstr(message, " non-safepoint "))
		return NULL;
	// Before JDK 21 only its name tells that an operation stops one thread at a time.
	const char *operation = found + strlen(mark);
	return text_after(operation, "Handshake") && !text_after(operation, "HandshakeFallback") ? NULL
												 : operation;
}

static void begin(struct hotspot_operations *operations, const char *text, uint64_t time_ns)
{
	struct hotspot_operation operation = { .begin_ns = time_ns, .end_ns = OPERATION_RUNNING };
	const char *cause = text_ends_with(text, ")") ? strstr(text, " (") : NULL;
	snprintf(operation.name, sizeof(operation.name), "%.*s",
		 (int)(cause ? (size_t)(cause - text) : strlen(text)), text);
	if (cause)
		snprintf(operation.cause, sizeof(operation.cause), "%.*s",
			 (int)(strlen(cause) - strlen(" ()")), cause + strlen(" ("));
	operation.kind = kind_of(operation.name);
	if (operations->count < MAX_OPERATIONS)
		vec_push(operations, operation);
}

static struct hotspot_operation *running(const struct hotspot_operations *operations)
{
	struct hotspot_operation *last = operations->count ? vec_last(operations) : NULL;
	return last && last->end_ns == OPERATION_RUNNING ? last : NULL;
}

static void take_message(struct hotspot_operations *operations, struct ring_message *message)
{
	operations->newest_s = MAX(operations->newest_s, message->time_s);
	message->text[sizeof(message->text) - 1] = '\0';
	const char *text =
		operations->of_shenandoah ? text_after(message->text, "Pause ") : operation_in(message->text);
	if (!text)
		return;
	uint64_t time_ns = (uint64_t)(message->time_s * NS_PER_S);
	struct hotspot_operation *current = running(operations);
	if (!text_ends_with(text, " done")) {
		operations->count -= current != NULL;
		begin(operations, text, time_ns);
	} else if (current && text_after(text, current->name)) {
		current->end_ns = MAX(time_ns, current->begin_ns);
	}
}

/* @param age 0 for the newest. */
static bool read_message(struct memory *memory, const struct message_ring *ring, uint32_t age,
			 struct ring_message *message)
{
	uint64_t index = ((uint64_t)ring->next + ring->length - 1 - age) % ring->length;
	return memory_read(memory, ring->messages_addr + index * sizeof(*message), message,
			   sizeof(*message)) &&
	       message->time_s > 0 && message->time_s < MAX_TIME_S;
}

void hotspot_operations_read(struct hotspot_operations *operations, struct memory *memory)
{
	struct message_ring ring;
	if (!read_ring(memory, operations->ring_addr, &ring))
		return;
	struct ring_message message;
	uint32_t fresh = 0, limit = MIN(ring.count, MAX_MESSAGES);
	while (fresh < limit && read_message(memory, &ring, fresh, &message) &&
	       message.time_s > operations->newest_s)
		fresh++;

	// If all are new, the end of the running one may have been among those that were overwritten.
	if (fresh == limit && running(operations))
		operations->count--;
	while (fresh-- && read_message(memory, &ring, fresh, &message))
		take_message(operations, &message);
}

void hotspot_operations_drop_until(struct hotspot_operations *operations, uint64_t time_ns)
{
	vec_splice(operations, 0, vec_partition_point(operations, item, item->end_ns <= time_ns), 0);
}
