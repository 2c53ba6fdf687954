#include "runtime/vm/luajit/traces.h"

#include "base/hash.h"
#include "runtime/vm/luajit/snapshots.h"

enum { MAX_KEPT_BYTES = 32 << 20, MAX_TRACES = 1 << 14, HASHED_ENTRIES_SIZE = 512 };

void lua_trace_drop(struct lua_trace *trace)
{
	if (!trace || !shared_drop(&trace->shared))
		return;
	vec_for_each(callee, &trace->callees)
		lua_function_drop(callee->function);
	vec_free(&trace->callees);
	vec_free(&trace->sites);
	vec_free(&trace->spans);
	free(trace->bytes);
	free(trace);
}

uint32_t lua_trace_site_at(const struct lua_trace *trace, uint64_t remote_addr)
{
	size_t before = vec_partition_point(&trace->spans, span, span->offset <= remote_addr - trace->start);
	return before ? trace->spans.items[before - 1].site : NO_SITE;
}

static void drop_trace(void *trace)
{
	lua_trace_drop(trace);
}

static const struct cache_policy policy = { CACHE_LONG_IDLE_NS, drop_trace };

static size_t bytes_of(const struct lua_trace *trace)
{
	return trace->size + trace->sites.count * sizeof(*trace->sites.items);
}

void lua_traces_expire(struct lua_traces *traces, uint64_t now_ns)
{
	if (!cache_expire(&traces->by_address, &policy, now_ns))
		return;
	traces->bytes = 0;
	map_for_each(entry, &traces->by_address.older)
		traces->bytes += bytes_of(entry->pointer);
}

void lua_traces_deinit(struct lua_traces *traces)
{
	cache_clear(&traces->by_address, &policy);
	traces->bytes = 0;
}

/* What lies between these two in its head does not change. Its snapshots' entries have addresses of bytecode.
 */
static uint64_t shape_of(struct memory *memory, const uint8_t *head)
{
	uint8_t entries[HASHED_ENTRIES_SIZE] = { 0 };
	memory_read(memory, LJ_GET(uint64_t, head, LJ_TRACE_ENTRIES), entries,
		    MIN(LJ_GET(uint32_t, head, LJ_TRACE_ENTRY_COUNT) * sizeof(uint32_t), sizeof(entries)));
	return hash_bytes(head + LJ_TRACE_IR, LJ_TRACE_LOOP - LJ_TRACE_IR,
			  hash_bytes(entries, sizeof(entries), 0));
}

/* After a flush, a trace of the same shape may be made of other functions at the same addresses. */
static bool has_same_functions(const struct lua_trace *trace, const struct lua_trace_query *query)
{
	for (uint32_t at = lua_trace_site_at(trace, query->pc); at != NO_SITE;
	     at = trace->sites.items[at].caller) {
		const struct lua_function *known =
			trace->callees.items[trace->sites.items[at].callee].function;
		if (!known)
			continue;
		struct lua_proto proto;
		const struct lua_function *now =
			lua_read_proto(query->functions->memory, known->remote_addr, &proto)
				? lua_function_find(query->functions, &proto)
				: NULL;
		if (!now || now->stamp != known->stamp)
			return false;
	}
	return true;
}

static struct lua_trace *read_trace(const struct lua_trace_query *query, const uint8_t *head, uint64_t shape)
{
	SCOPED(lua_trace) trace = NEW(struct lua_trace);
	*trace = (struct lua_trace){ .shape = shape,
				     .stamp = shape,
				     LJ_GET(uint64_t, head, LJ_TRACE_CODE),
				     LJ_GET(uint32_t, head, LJ_TRACE_CODE_SIZE) };
	shared_init(&trace->shared);
	if (trace->size > UINT16_MAX)
		return NULL;
	trace->bytes = memory_copy(query->functions->memory, trace->start, trace->size);
	if (!trace->bytes || !lua_read_snapshots(query, head, trace) ||
	    memory_is_late(query->functions->memory))
		return NULL;
	vec_for_each(callee, &trace->callees)
		trace->stamp = hash_bytes(callee->function ? &callee->function->stamp : &callee->c_stamp,
					  sizeof(uint64_t), trace->stamp);
	return TAKE(trace);
}

struct lua_trace *lua_trace_find(struct lua_traces *traces, const struct lua_trace_query *query)
{
	uint8_t head[LJ_TRACE_NUMBER];
	if (!memory_read(query->functions->memory, query->trace, head, sizeof(head)))
		return NULL;
	uint64_t shape = shape_of(query->functions->memory, head);
	struct lua_trace *trace = cache_get(&traces->by_address, query->trace);
	if (!trace || trace->shape != shape || !has_same_functions(trace, query)) {
		lua_trace_drop(cache_remove(&traces->by_address, query->trace));
		trace = read_trace(query, head, shape);
		if (!trace)
			return NULL;
		if (traces->bytes > MAX_KEPT_BYTES || cache_count(&traces->by_address) == MAX_TRACES)
			lua_traces_deinit(traces);
		cache_insert(&traces->by_address, query->trace)->pointer = trace;
		traces->bytes += bytes_of(trace);
	}
	shared_hold(&trace->shared);
	return trace;
}
