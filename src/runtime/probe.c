#include "runtime/probe.h"

#include <ctype.h>
#include <inttypes.h>

#include "arch/insn.h"
#include "base/text.h"

enum { MAX_CALLER_SIZE = 8192 };

/* What a compiler split off from a function is entered from within it, and not as it is. */
static bool is_entry(const struct symbol *symbol)
{
	return symbol->type == STT_FUNC && !strstr(symbol->name, ".cold") && !strstr(symbol->name, ".part.");
}

/* A clone, whose name has a suffix, may take other arguments. */
static bool keep_original(void *found, const struct symbol *symbol)
{
	if (!is_entry(symbol) || strchr(symbol->name, '.'))
		return true;
	*(struct symbol *)found = *symbol;
	return false;
}

/* @return The instruction with which @p caller calls the function, or 0 unless there is just one. */
static uint64_t find_call(struct image *image, const char *caller, uint64_t elf_vaddr)
{
	struct symbol symbol = { 0 };
	image_visit_symbols(image, caller, true, keep_original, &symbol);
	uint8_t bytes[MAX_CALLER_SIZE];
	if (symbol.size > sizeof(bytes) || !image_read(image, symbol.elf_vaddr, bytes, symbol.size))
		return 0;
	uint64_t call = 0;
	struct insn insn;
	for (size_t at = 0; at < symbol.size; at += insn.size) {
		if (!insn_decode(HOST_MACHINE, bytes + at, symbol.size - at, symbol.elf_vaddr + at, &insn) ||
		    (insn.target == elf_vaddr && call))
			return 0;
		if (insn.target == elf_vaddr)
			call = symbol.elf_vaddr + at;
	}
	return call;
}

bool probe_find_symbol(const struct probe *probe, struct image *image, size_t *index_out,
		       uint64_t *elf_vaddr_out)
{
	for (size_t i = 0; i < PROBE_MAX_SYMBOLS && probe->symbols[i]; i++) {
		struct symbol found = { 0 };
		image_visit_symbols(image, probe->symbols[i], true, keep_original, &found);
		if (found.name) {
			*index_out = i;
			uint64_t call = probe->caller ? find_call(image, probe->caller, found.elf_vaddr) : 0;
			*elf_vaddr_out = call ?: found.elf_vaddr;
			return true;
		}
	}
	return false;
}

struct function_search {
	const char *name, *last_part;
	struct probe_functions found;
};

static bool has_name(const struct function_search *search, const struct symbol *symbol)
{
	if (strcmp(symbol->name, search->name) == 0)
		return true;
	AUTO_FREE char *shown =
		strstr(symbol->name, search->last_part) ? symbol_display_name(symbol->name) : NULL;
	return shown && strcmp(shown, search->name) == 0;
}

static bool keep_if_named(void *context, const struct symbol *symbol)
{
	struct probe_functions *found = &((struct function_search *)context)->found;
	if ((!is_entry(symbol) && symbol->type != STT_GNU_IFUNC) || !has_name(context, symbol))
		return true;
	found->is_indirect |= symbol->type == STT_GNU_IFUNC;
	vec_for_each(elf_vaddr, found) {
		if (*elf_vaddr == symbol->elf_vaddr)
			return true;
	}
	found->are_too_many = found->count == ARRAY_SIZE(found->items);
	if (!found->are_too_many)
		found->items[found->count++] = symbol->elf_vaddr;
	return !found->are_too_many;
}

/* The identifier that ends a name, which its mangled form holds too. It is "" after an operator or a
 * template. */
static const char *last_identifier(const char *name)
{
	const char *start = name + strlen(name);
	while (start > name && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
		start--;
	return strstr(name, "operator") ? "" : start;
}

struct probe_functions probe_find_functions(struct image *image, const char *name)
{
	struct function_search search = { name, last_identifier(name) };
	image_visit_symbols(image, "", true, keep_if_named, &search);
	return search.found;
}

bool target_wants(const struct target *target, enum event_source event)
{
	return target->ops->wants && target->ops->wants(target, event);
}

bool target_arm_probe(struct runtime *runtime, struct target *target, const struct probe *probe,
		      struct image *image, uint64_t bias, const struct frame_reader *reader)
{
	return target_wants(target, probe->event) &&
	       target->ops->arm(target, &(struct probe_request){ runtime, probe, image, bias, reader });
}

uint64_t probe_argument(const struct event *event, unsigned index)
{
	static const uint8_t registers[] = { REGS_CALL_ARGUMENTS };
	return event->sample.regs.value[registers[index]];
}

void target_add_allocation(struct target *target, const struct probe_hit *hit, uint64_t bytes,
			   const char *class_name)
{
	target->ops->add_allocation(target, hit->event, (uint64_t)((double)bytes * hit->calls), class_name);
}

void target_mark_hit(struct target *target, const struct probe_hit *hit, const struct marker *marker)
{
	struct marker stamped = *marker;
	stamped.time_ns = marker->time_ns ?: hit->event->time_ns;
	stamped.tid = hit->event->tid;

	AUTO_FREE struct labels labels = { 0 };
	AUTO_FREE char *count = hit->whole_calls > 1 ? xasprintf("%" PRIu64, hit->whole_calls) : NULL;
	vec_for_each(label, &marker->labels)
		vec_push(&labels, *label);
	if (count)
		vec_push(&labels, (struct label){ LABEL_COUNT, count });
	stamped.labels = labels;
	stamped.duration_ns *= hit->whole_calls;
	target_mark(target, &stamped);
}
