#include "runtime/vm/hotspot/code_cache.h"

enum { READ_ATTEMPTS = 3 };

static void destroy_blob(void *blob)
{
	hotspot_blob_destroy(blob);
}

void hotspot_code_cache_init(struct hotspot_vm *vm)
{
	vm->blobs = (struct range_cache){ destroy_blob };
}

static bool still_serves(struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t pc, bool returns,
			 uint64_t time_ns)
{
	struct hotspot_collections *collections = &vm->collections;
	if (blob->kind == BLOB_INTERPRETER ||
	    hotspot_validity_checked_this_batch(&blob->validity, collections))
		return true;
	// The sweeper frees methods without a collection, but another would hardly have a call just here.
	bool fits = !hotspot_blob_is_nmethod(blob) || (returns && hotspot_blob_describes(blob, pc));
	if (fits && hotspot_validity_is_fresh(&blob->validity, time_ns) &&
	    hotspot_validity_is_undisturbed(&blob->validity, collections))
		return true;
	if (!hotspot_blob_is_in_place(vm, blob))
		return hotspot_validity_lasted_until(&blob->validity, collections, time_ns);
	hotspot_validity_confirm(&blob->validity, collections, time_ns);
	return true;
}

static struct hotspot_blob *read_whole(struct hotspot_vm *vm, uint64_t remote_addr, uint64_t time_ns)
{
	for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		uint64_t epoch = memory_epoch(vm->memory);
		SCOPED(hotspot_blob) blob =
			hotspot_blob_read(vm, hotspot_blob_find(vm, remote_addr), time_ns);
		if (!blob || !hotspot_blob_holds(blob, remote_addr))
			return NULL;
		hotspot_blob_read_details(vm, blob, time_ns);

		// What was read while a collection began may be part old and part new.
		hotspot_collections_poll(&vm->collections);
		if (epoch == memory_epoch(vm->memory) && hotspot_blob_is_in_place(vm, blob)) {
			blob->validity = hotspot_validity_begin(&vm->collections, time_ns);
			return TAKE(blob);
		}
		memory_forget(vm->memory);
	}
	return NULL;
}

struct hotspot_blob *hotspot_code_cache_find(struct hotspot_vm *vm, uint64_t pc, bool returns,
					     uint64_t time_ns)
{
	uint64_t inside = pc - returns;
	struct hotspot_blob *blob = range_cache_find(&vm->blobs, inside);
	if (!blob || !still_serves(vm, blob, pc, returns, time_ns)) {
		blob = read_whole(vm, inside, time_ns);
		if (!blob)
			return NULL;
		range_cache_insert(&vm->blobs, (struct cached_range){ blob->start, blob->end, blob });
	}
	blob->validity.used_ns = time_ns;
	return blob;
}

static bool is_idle(const void *blob, uint64_t now_ns)
{
	return hotspot_validity_is_idle(&((const struct hotspot_blob *)blob)->validity, now_ns);
}

void hotspot_code_cache_expire(struct hotspot_vm *vm, uint64_t now_ns)
{
	range_cache_expire(&vm->blobs, is_idle, now_ns);
}
