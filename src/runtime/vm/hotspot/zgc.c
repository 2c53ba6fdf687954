#include "runtime/vm/hotspot/zgc.h"

enum {
	GRANULE_SHIFT = 21,
	REMAP_SHIFT = 12,
	REMAP_MASK = 0xf,
	COLOUR_BITS = 16,
	REMEMBERED_MASK = 0x30, // Both are set in a reference from one old object to another.
	ENTRY_OFFSET_BITS = 45, // They lie between a bit that says "in use" and the old index.
	MAX_PROBES = 256,
	MAX_HEAP_SIZE = 1 << 20, // Of the ZHeap object.
};

/* Of the number of the remap bit: a generation flips its own as it begins to move objects. */
enum { YOUNG_FLIP = 1, OLD_FLIP = 2 };

/* The JVM does not describe a ZGeneration, but nothing else in a ZHeap begins like this. */
struct generation {
	uint8_t id;
	uint64_t page_allocator, page_table;
	uint64_t table_size, table;
};

static void find_generations(const struct hotspot_vm *vm, struct hotspot_zgc *zgc)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t heap = VM_STATIC(vm, java_heap) + layout->z_heap.offset;
	uint64_t page_table = heap + layout->z_page_table.offset;
	struct generation found;
	for (size_t at = 0; at + sizeof(found) <= MIN(layout->z_heap_size, MAX_HEAP_SIZE); at += WORD) {
		if (memory_read(vm->memory, heap + at, &found, sizeof(found)) && found.id < Z_GENERATIONS &&
		    found.page_allocator == heap + layout->z_page_allocator.offset &&
		    found.page_table == page_table && found.table_size &&
		    found.table_size <= memory_u64(vm->memory, page_table))
			zgc->tables[found.id] = found.table;
	}
}

static struct hotspot_zgc load_generational(const struct hotspot_vm *vm)
{
	uint64_t globals = VM_STATIC(vm, z_globals);
	struct hotspot_zgc zgc = {
		.is_generational = true,
		.offset_mask = memory_u64(vm->memory, VM_GET(vm, globals, z_offset_mask)),
		.good_mask_addr = VM_GET(vm, globals, z_good_mask),
		.forwarding_size = vm->layout.z_forwarding_size,
	};
	find_generations(vm, &zgc);
	return zgc;
}

static struct hotspot_zgc load_single(const struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t globals = VM_STATIC(vm, x_globals);
	uint64_t table = VM_STATIC(vm, java_heap) + layout->x_heap.offset + layout->x_forwarding_table.offset;
	return (struct hotspot_zgc){
		.offset_mask = memory_u64(vm->memory, VM_GET(vm, globals, x_offset_mask)),
		.good_mask_addr = VM_GET(vm, globals, x_good_mask),
		.stale_mask_addr = VM_GET(vm, globals, x_stale_mask),
		.tables = { VM_GET(vm, table, z_table_items) },
		.forwarding_size = layout->x_forwarding_size,
	};
}

struct hotspot_zgc hotspot_zgc_load(const struct hotspot_vm *vm)
{
	if (!hotspot_vm_find_flag(vm, "UseZGC").on)
		return (struct hotspot_zgc){ 0 };
	// The flag went once this was the only kind.
	struct hotspot_vm_flag generational = hotspot_vm_find_flag(vm, "ZGenerational");
	if (vm->layout.shifted_pointers.exists && (generational.on || !generational.value_addr))
		return load_generational(vm);
	return vm->layout.x_forwarding_table.exists ? load_single(vm) : (struct hotspot_zgc){ 0 };
}

/* Thomas Wang's hash of 32 bits. */
static uint32_t first_slot(uint32_t key)
{
	key = ~key + (key << 15);
	key ^= key >> 12;
	key *= 5;
	key ^= key >> 4;
	key *= 2057;
	return key ^ key >> 16;
}

static uint64_t forwarding_of(const struct hotspot_vm *vm, const struct hotspot_zgc *zgc,
			      enum z_generation generation, uint64_t object)
{
	uint64_t granule = (object & zgc->offset_mask) >> GRANULE_SHIFT;
	return zgc->tables[generation] ? memory_u64(vm->memory, zgc->tables[generation] + granule * WORD) : 0;
}

/* An object that the table lacks has yet to move. */
static uint64_t forward(const struct hotspot_vm *vm, const struct hotspot_zgc *zgc,
			enum z_generation generation, uint64_t object)
{
	uint64_t forwarding = forwarding_of(vm, zgc, generation, object);
	if (!forwarding)
		return object;
	uint64_t in_page = (object & zgc->offset_mask) - VM_GET(vm, forwarding, z_forwarding_page);
	uint64_t index = in_page >> VM_GET(vm, forwarding, z_forwarding_shift) % 64;
	uint64_t last_slot = VM_GET(vm, forwarding, z_forwarding_count) - 1;
	for (uint64_t probe = 0; probe < MAX_PROBES; probe++) {
		uint64_t slot = (first_slot(index) + probe) & last_slot;
		uint64_t entry = memory_u64(vm->memory, forwarding + zgc->forwarding_size + slot * WORD);
		if (!(entry & 1))
			return object;
		if (entry >> (1 + ENTRY_OFFSET_BITS) == index)
			return (object & ~zgc->offset_mask) | (entry >> 1 & zgc->offset_mask);
	}
	return 0;
}

/* The one of the four remap bits that is unlike the others: set on x86-64, and clear on AArch64. */
static unsigned remap_bit(uint64_t reference)
{
	unsigned bits = reference >> REMAP_SHIFT & REMAP_MASK;
	return __builtin_ffs((int)(__builtin_popcount(bits) == 1 ? bits : ~bits)) - 1;
}

/* Where a remap bit is set, the address begins just above it. */
static uint64_t without_colour(uint64_t reference)
{
	bool is_set = __builtin_popcount(reference >> REMAP_SHIFT & REMAP_MASK) == 1;
	return reference >> (is_set ? REMAP_SHIFT + remap_bit(reference) + 1 : COLOUR_BITS);
}

static uint64_t from_generational(const struct hotspot_vm *vm, const struct hotspot_zgc *zgc,
				  uint64_t reference)
{
	uint64_t object = without_colour(reference);
	unsigned flips = remap_bit(reference) ^ remap_bit(memory_u64(vm->memory, zgc->good_mask_addr));
	if (!object || !flips)
		return object;
	bool is_young = flips == YOUNG_FLIP ||
			(flips != OLD_FLIP && (reference & REMEMBERED_MASK) != REMEMBERED_MASK &&
			 forwarding_of(vm, zgc, Z_YOUNG, object));
	return forward(vm, zgc, is_young ? Z_YOUNG : Z_OLD, object);
}

uint64_t hotspot_zgc_object(const struct hotspot_vm *vm, const struct hotspot_zgc *zgc, uint64_t reference)
{
	if (!reference || !zgc->good_mask_addr)
		return reference;
	if (zgc->is_generational)
		return from_generational(vm, zgc, reference);

	// The heap is mapped once for each colour.
	uint64_t object = (reference & zgc->offset_mask) | memory_u64(vm->memory, zgc->good_mask_addr);
	return reference & memory_u64(vm->memory, zgc->stale_mask_addr) ? forward(vm, zgc, Z_YOUNG, object)
									: object;
}

bool hotspot_zgc_may_mean(const struct hotspot_vm *vm, const struct hotspot_zgc *zgc, uint64_t remote_addr,
			  uint64_t object)
{
	for (enum z_generation generation = 0; zgc->good_mask_addr && generation < Z_GENERATIONS;
	     generation++) {
		if (!((forward(vm, zgc, generation, remote_addr) ^ object) & zgc->offset_mask))
			return true;
	}
	return remote_addr == object;
}
