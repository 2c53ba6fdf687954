#include "native/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "base/map.h"
#include "base/text.h"
#include "native/image_private.h"

enum { MAX_DIE_DEPTH = 200, MAX_DESCRIBED_SIZE = 4 << 20 };

struct die_range {
	uint64_t start, end;
	Dwarf_Off die;
};

struct die_ranges {
	struct die_range *items;
	size_t count, capacity;
};

struct debug_info {
	struct elf_file file, shared_file;
	Dwarf *dwarf, *shared_dwarf; // The second is what dwz factored out.
	struct die_ranges units; // Not from .debug_aranges, which clang leaves out.
	struct map subprograms_by_unit;
	struct map function_by_origin;
};

static void add_ranges(struct die_ranges *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		// A linker leaves the ranges of the functions that it dropped at 0.
		if (start && start < end)
			vec_push(ranges, (struct die_range){ start, end, dwarf_dieoffset(die) });
	}
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct die_range *)a)->start, ((const struct die_range *)b)->start);
}

static bool find_die(const struct debug_info *info, const struct die_ranges *ranges, uint64_t vaddr,
		     Dwarf_Die *die_out)
{
	size_t next = vec_partition_point(ranges, range, range->start <= vaddr);
	return next && vaddr < ranges->items[next - 1].end &&
	       dwarf_offdie(info->dwarf, ranges->items[next - 1].die, die_out);
}

/* Left to itself, libdw would open whatever path the file names, outside the target's root. */
static bool open_shared_dwarf(struct debug_info *info, const struct image *image)
{
	const char *path;
	const void *build_id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &build_id);
	if (size <= 0)
		return size == 0;
	info->shared_file = image_open_by_build_id(image, build_id, (size_t)size);
	if (!info->shared_file.elf)
		info->shared_file = image_open_matching(image, path, build_id, (size_t)size);
	if (!info->shared_file.elf)
		return false;
	info->shared_dwarf = dwarf_begin_elf(info->shared_file.elf, DWARF_C_READ, NULL);
	dwarf_setalt(info->dwarf, info->shared_dwarf);
	return info->shared_dwarf;
}

struct debug_info *debug_info_open(struct image *image)
{
	struct debug_info *info = NEW(struct debug_info);
	GElf_Shdr header;
	info->file = image_open_elf(image);
	if (info->file.elf && !elf_find_section(info->file.elf, ".debug_info", &header)) {
		struct elf_file debug = image_open_debug_file(image, info->file.elf);
		elf_file_close(&info->file);
		info->file = debug;
	}
	if (info->file.elf)
		info->dwarf = dwarf_begin_elf(info->file.elf, DWARF_C_READ, NULL);
	if (!info->dwarf || !open_shared_dwarf(info, image)) {
		debug_info_destroy(info);
		return NULL;
	}

	size_t header_size;
	Dwarf_Die unit;
	for (Dwarf_Off at = 0, next;
	     dwarf_nextcu(info->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0; at = next) {
		if (dwarf_offdie(info->dwarf, at + header_size, &unit) &&
		    dwarf_tag(&unit) == DW_TAG_compile_unit)
			add_ranges(&info->units, &unit);
	}
	vec_sort(&info->units, by_start);
	return info;
}

void debug_info_destroy(struct debug_info *info)
{
	map_for_each(entry, &info->subprograms_by_unit) {
		vec_free((struct die_ranges *)entry->pointer);
		free(entry->pointer);
	}
	map_for_each(entry, &info->function_by_origin)
		function_drop(entry->pointer);
	map_deinit(&info->subprograms_by_unit);
	map_deinit(&info->function_by_origin);
	vec_free(&info->units);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared_dwarf);
	elf_file_close(&info->file);
	elf_file_close(&info->shared_file);
	free(info);
}

static int add_subprogram(Dwarf_Die *die, void *ranges)
{
	add_ranges(ranges, die);
	return DWARF_CB_OK;
}

static const struct die_ranges *subprograms_of(struct debug_info *info, Dwarf_Die *unit)
{
	struct map_entry *entry = map_insert(&info->subprograms_by_unit, dwarf_dieoffset(unit));
	if (!entry->pointer) {
		struct die_ranges *ranges = entry->pointer = NEW(struct die_ranges);
		dwarf_getfuncs(unit, add_subprogram, ranges, 0);
		vec_sort(ranges, by_start);
	}
	return entry->pointer;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? (uint32_t)value
											 : 0;
}

/* dwarf_decl_file takes index 0 for none, though from DWARF 5 on it is the unit's own file. */
static const char *declared_file(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die unit;
	Dwarf_Files *files;
	size_t count;
	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, &count) != 0)
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

/* The function itself, or one call that was inlined into it. */
struct scope {
	struct function *function;
	const char *file; // As the line table spells it.
	uint32_t call_site;
};

struct description {
	struct debug_info *info;
	struct code *code;
	Dwarf_Die unit;
	VEC(struct scope) scopes;
	uint32_t *scope_at; // For each byte of the code.
	struct map site_ids;
};

static struct function *make_function(struct description *d, const char *name, const char *file,
				      uint32_t line)
{
	const char *folder = string_attribute(&d->unit, DW_AT_comp_dir);
	bool relative = file && file[0] != '/' && folder && folder[0] == '/';
	AUTO_FREE char *path = relative ? xasprintf("%s/%s", folder, file) : NULL;
	return function_create(name, path ?: file, line, d->code->function->module);
}

static struct function *inlined_function(struct description *d, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;
	if (!dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin))
		return NULL;
	struct map_entry *entry = map_insert(&d->info->function_by_origin, (uintptr_t)origin.addr);
	if (!entry->pointer) {
		const char *mangled = string_attribute(&origin, DW_AT_linkage_name)
					      ?: string_attribute(&origin, DW_AT_name);
		AUTO_FREE char *name = symbol_display_name(mangled ?: "[inlined]");
		entry->pointer = make_function(d, name, declared_file(&origin),
					       number_attribute(&origin, DW_AT_decl_line));
	}
	return entry->pointer;
}

static uint32_t site_in(struct description *d, uint32_t scope, uint32_t line)
{
	struct map_entry *entry = map_insert(&d->site_ids, map_pair(scope, line));
	if (!entry->value)
		entry->value = 1 + code_add_site(d->code, d->scopes.items[scope].function, line,
						 d->scopes.items[scope].call_site);
	return (uint32_t)entry->value - 1;
}

/* Marks the bytes of an inlined call as those of the next scope. False if it has none in this code. */
static bool paint(struct description *d, Dwarf_Die *call)
{
	bool painted = false;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(call, at, &base, &start, &end)) > 0;) {
		for (uint64_t a = MAX(start, d->code->start); a < MIN(end, d->code->start + d->code->size);
		     a++) {
			d->scope_at[a - d->code->start] = (uint32_t)d->scopes.count;
			painted = true;
		}
	}
	return painted;
}

static void add_inlined_calls(struct description *d, Dwarf_Die *parent, uint32_t scope, unsigned depth)
{
	Dwarf_Die die;
	if (depth == MAX_DIE_DEPTH || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);
		struct function *function =
			tag == DW_TAG_inlined_subroutine ? inlined_function(d, &die) : NULL;
		if (function && paint(d, &die)) {
			uint32_t call_site = site_in(d, scope, number_attribute(&die, DW_AT_call_line));
			vec_push(&d->scopes, (struct scope){ function, declared_file(&die), call_site });
			add_inlined_calls(d, &die, (uint32_t)d->scopes.count - 1, depth + 1);
		} else if (tag == DW_TAG_lexical_block) {
			add_inlined_calls(d, &die, scope, depth + 1);
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Addr address = UINT64_MAX;
	dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
	return address;
}

/* A line of another file, as from an #include inside a function, would be misread as one of its own. */
static uint32_t line_in_scope(Dwarf_Line *row, const struct scope *scope)
{
	int line = 0;
	const char *file = dwarf_linesrc(row, NULL, NULL);
	if (file && scope->file && strcmp(path_base(file), path_base(scope->file)) == 0)
		dwarf_lineno(row, &line);
	return (uint32_t)line;
}

static void add_spans(struct description *d)
{
	Dwarf_Lines *rows;
	size_t count, next = 0;
	if (dwarf_getsrclines(&d->unit, &rows, &count) != 0)
		count = 0;
	for (size_t step = count; step; step /= 2) {
		while (next + step <= count && row_address(rows, next + step - 1) <= d->code->start)
			next += step;
	}

	for (uint32_t offset = 0; offset < d->code->size; offset++) {
		uint32_t scope = d->scope_at[offset];
		bool changed = offset == 0 || scope != d->scope_at[offset - 1];
		for (; next < count && row_address(rows, next) <= d->code->start + offset; next++)
			changed = true;
		if (!changed)
			continue;
		uint32_t line =
			next ? line_in_scope(dwarf_onesrcline(rows, next - 1), &d->scopes.items[scope]) : 0;
		code_add_span(d->code, offset, site_in(d, scope, line));
	}
}

void debug_info_describe(struct debug_info *info, struct code *code)
{
	struct description d = { .info = info, .code = code };
	if (code->size > MAX_DESCRIBED_SIZE || !find_die(info, &info->units, code->start, &d.unit))
		return;

	// Assembly has lines but may have no entry for the function.
	Dwarf_Die die;
	bool has_die = find_die(info, subprograms_of(info, &d.unit), code->start, &die);
	const char *file = has_die ? declared_file(&die) : NULL;
	file = file ?: dwarf_linesrc(dwarf_getsrc_die(&d.unit, code->start), NULL, NULL);
	struct function *function = make_function(&d, code->function->name, file,
						  has_die ? number_attribute(&die, DW_AT_decl_line) : 0);
	function_drop(code->function);
	code->function = function;

	d.scope_at = xcalloc(code->size, sizeof(*d.scope_at));
	vec_push(&d.scopes, (struct scope){ function, file, NO_SITE });
	if (has_die)
		add_inlined_calls(&d, &die, 0, 0);
	add_spans(&d);
	free(d.scope_at);
	vec_free(&d.scopes);
	map_deinit(&d.site_ids);
}
