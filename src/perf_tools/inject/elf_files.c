#include "perf_tools/inject/elf_files.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/staged_file.h"
#include "base/text.h"

enum { OFFSET_BITS = 40 }; // A place is a file's number above an offset.

struct error *packs_init(struct packs *packs, const char *folder)
{
	*packs = (struct packs){ realpath(folder, NULL), -1 };
	if (packs->folder)
		packs->folder_fd = open(packs->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return packs->folder_fd < 0 ? error_from_errno(errno, "cannot open the folder %s", folder) : NULL;
}

void packs_deinit(struct packs *packs)
{
	vec_for_each(pack, &packs->files)
		free(pack->path);
	vec_free(&packs->files);
	map_deinit(&packs->place_by_serial);
	if (packs->folder)
		fd_close(&packs->folder_fd);
	free(packs->folder);
}

static bool packs_hold(const struct packs *packs, const struct code *code)
{
	return map_find(&packs->place_by_serial, code->shared.serial) != NULL;
}

const char *packs_locate(const struct packs *packs, const struct code *code, uint64_t *file_offset_out)
{
	uint64_t place = map_find(&packs->place_by_serial, code->shared.serial)->value;
	*file_offset_out = place & ((UINT64_C(1) << OFFSET_BITS) - 1);
	return packs->files.items[place >> OFFSET_BITS].path;
}

static uint64_t add_code(struct elf_pack *elf, const struct code *code, struct source_map *source)
{
	source_map_fill(source, code);
	// perf prints a symbol as it is.
	AUTO_FREE char *name = text_printable(code->announced_name ?: code->function->name);
	return elf_pack_add(elf, &(struct elf_function){
					 name, code->start, code->size, code->bytes, source->lines.items,
					 source->lines.count, source->calls.items, source->calls.count,
					 code->eh_frame.bytes, code->eh_frame.size, code->eh_frame.address });
}

static bool has_unpacked(const struct packs *packs, const struct code_list *codes)
{
	vec_for_each(code, codes) {
		if (!packs_hold(packs, *code))
			return true;
	}
	return false;
}

struct error *packs_write(struct packs *packs, pid_t pid, uint16_t machine, const struct code_list *codes)
{
	if (!has_unpacked(packs, codes))
		return NULL;
	AUTO_STAGED_FILE(file);
	TRY(staged_file_open(&file, packs->folder_fd, packs->folder, 0600));
	SCOPED(elf_pack) elf = elf_pack_create(file.fd, machine);
	struct pack pack = { 0 };
	CLEANUP(source_map_deinit) struct source_map source = { 0 };
	vec_for_each(code, codes) {
		if (packs_hold(packs, *code))
			continue;
		uint64_t offset = add_code(elf, *code, &source);
		if (offset >> OFFSET_BITS)
			return error_new(ERROR_BAD_INPUT,
					 "process %d announced more than a terabyte of code; "
					 "check its jitdump or map with `jitsight inspect`",
					 pid);
		map_insert(&packs->place_by_serial, (*code)->shared.serial)->value =
			packs->files.count << OFFSET_BITS | offset;
		pack.function_count++;
	}
	int status = elf_pack_finish(elf, pack.build_id);
	if (status < 0)
		return error_from_errno(-status, "cannot write an ELF file in %s", packs->folder);

	// Named by its contents, so that it never replaces a file that another output needs.
	const uint8_t *id = pack.build_id;
	AUTO_FREE char *name = xasprintf("jitted-%d-%02x%02x%02x%02x.so", pid, id[0], id[1], id[2], id[3]);
	TRY(staged_file_commit(&file, name));
	pack.path = xasprintf("%s/%s", packs->folder[1] ? packs->folder : "", name);
	vec_push(&packs->files, pack);
	return NULL;
}
