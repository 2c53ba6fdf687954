#include "runtime/vm/hotspot/code_cache.h"

enum { READ_ATTEMPTS = 3 };

/* The index of the first blob that ends after @p remote_addr. */
static size_t index_after(const struct hotspot_vm *vm, uint64_t remote_addr)
{
	return vec_partition_point(&vm->blobs, blob, (*blob)->end <= remote_addr);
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
	if (fits && hotspot_validity_is_undisturbed(&blob->validity, collections, time_ns))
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

static void insert(struct hotspot_vm *vm, struct hotspot_blob *blob)
{
	size_t first = index_after(vm, blob->start), end = first;
	for (; end < vm->blobs.count && vm->blobs.items[end]->start < blob->end; end++)
		vec_push(&vm->replaced_blobs, vm->blobs.items[end]);
	*vec_splice(&vm->blobs, first, end - first, 1) = blob;
}

struct hotspot_blob *hotspot_code_cache_find(struct hotspot_vm *vm, uint64_t pc, bool returns,
					     uint64_t time_ns)
{
	uint64_t inside = pc - returns;
	size_t at = index_after(vm, inside);
	struct hotspot_blob *blob = at < vm->blobs.count ? vm->blobs.items[at] : NULL;
	if (!blob || !hotspot_blob_holds(blob, inside) || !still_serves(vm, blob, pc, returns, time_ns)) {
		blob = read_whole(vm, inside, time_ns);
		if (!blob)
			return NULL;
		insert(vm, blob);
	}
	blob->validity.used_ns = time_ns;
	return blob;
}

void hotspot_code_cache_end_walk(struct hotspot_vm *vm)
{
	vec_for_each(blob, &vm->replaced_blobs)
		hotspot_blob_destroy(*blob);
	vm->replaced_blobs.count = 0;
}

void hotspot_code_cache_expire(struct hotspot_vm *vm, uint64_t now_ns)
{
	size_t kept = 0;
	vec_for_each(blob, &vm->blobs) {
		if (hotspot_validity_is_idle(&(*blob)->validity, now_ns))
			hotspot_blob_destroy(*blob);
		else
			vm->blobs.items[kept++] = *blob;
	}
	vm->blobs.count = kept;
}
