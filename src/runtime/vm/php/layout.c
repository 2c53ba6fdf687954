#include "runtime/vm/php/layout.h"

#include "runtime/common/layout_table.h"

#define PHP_FALLBACK "PHP functions are missing, since "

static const struct layout_row rows[] = {
#define FIELD(name, ...) LAYOUT_ROW(struct php_layout, name, __VA_ARGS__),
#include "runtime/vm/php/fields.def"
#undef FIELD
	{ 0 },
};

static struct error *unknown_version(const char *path)
{
	AUTO_BUFFER versions = { 0 };
	struct php_layout layout = { 0 };
	for (size_t column = 0; layout_load_column(rows, column, &layout); column++)
		buffer_printf(&versions, "%s%u.%u", column ? ", " : "", layout.version_major,
			      layout.version_minor);
	return error_new(ERROR_UNSUPPORTED, PHP_FALLBACK "%s is not of a known version; use one of PHP %s",
			 path, buffer_text(&versions));
}

static struct error *check_build(const struct php_vm *vm, uint64_t core, const char *path)
{
	if (PHP_U8(vm, core, module_is_thread_safe))
		return error_new(ERROR_UNSUPPORTED,
				 PHP_FALLBACK "%s is a thread-safe (ZTS) build; use one that is not (NTS)",
				 path);
	if (PHP_U8(vm, core, module_is_debug))
		return error_new(ERROR_UNSUPPORTED,
				 PHP_FALLBACK "%s is a debug build; use one built without --enable-debug",
				 path);
	return NULL;
}

/* A table counts a new element before it stores it. */
static uint64_t core_module(const struct php_vm *vm, uint64_t modules)
{
	return PHP_U32(vm, modules, table_count) > 1
		       ? memory_u64(vm->memory, PHP_WORD(vm, modules, table_buckets))
		       : 0;
}

/* A program that embeds PHP may have taken a variable over. A PHP that was unloaded may still be listed. */
static uint64_t variable(const struct process *process, const struct mapping *php, const char *name)
{
	uint64_t own = mapping_export(php, name);
	vec_for_each(other, &process->mappings) {
		uint64_t copy = own ? mapping_export(other, name) : 0;
		if (copy && !mapping_export(other, PHP_LOOP_SYMBOL))
			return copy;
	}
	return own;
}

struct error *php_vm_find(const struct process *process, const struct mapping *php, struct php_vm *vm)
{
	if (memory_is_denied(process->memory))
		return error_new(ERROR_DENIED,
				 PHP_FALLBACK "the memory of PHP cannot be read; " MEMORY_REMEDY);
	struct php_vm found = { process->memory, variable(process, php, "executor_globals"),
				variable(process, php, "zend_func_info_rid"),
				variable(process, php, "zend_flf_functions"),
				variable(process, php, "zend_flf_handlers") };
	uint64_t modules = variable(process, php, "module_registry");
	bool has_started = false;
	*vm = (struct php_vm){ 0 };
	for (size_t column = 0; layout_load_column(rows, column, &found.layout); column++) {
		uint64_t core = core_module(&found, modules);
		has_started |= core != 0;
		if (core && PHP_U32(&found, core, module_api_number) == found.layout.api_number) {
			TRY(check_build(&found, core, php->path));
			if (!found.globals)
				break;
			*vm = found;
			return NULL;
		}
	}
	return has_started || !modules ? unknown_version(php->path) : NULL;
}
