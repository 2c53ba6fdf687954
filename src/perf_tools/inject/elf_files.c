#include "perf_tools/inject/elf_files.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/staged_file.h"
#include "base/text.h"

enum { OFFSET_BITS = 40 }; // A place is a file's number above an offset.

struct error *elf_files_init(struct elf_files *elf_files, const char *folder)
{
	*elf_files = (struct elf_files){ realpath(folder, NULL), -1 };
	if (elf_files->folder)
		elf_files->folder_fd = open(elf_files->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return elf_files->folder_fd < 0 ? error_from_errno(errno, "cannot open the folder %s", folder) : NULL;
}

void elf_files_deinit(struct elf_files *elf_files)
{
	vec_for_each(elf, &elf_files->files)
		free(elf->path);
	vec_free(&elf_files->files);
	map_deinit(&elf_files->place_by_serial);
	if (elf_files->folder)
		fd_close(&elf_files->folder_fd);
	free(elf_files->folder);
}

static bool elf_files_hold(const struct elf_files *elf_files, const struct code *code)
{
	return map_find(&elf_files->place_by_serial, code->shared.serial) != NULL;
}

const char *elf_files_locate(const struct elf_files *elf_files, const struct code *code,
			     uint64_t *file_offset_out)
{
	uint64_t place = map_find(&elf_files->place_by_serial, code->shared.serial)->value;
	*file_offset_out = place & ((UINT64_C(1) << OFFSET_BITS) - 1);
	return elf_files->files.items[place >> OFFSET_BITS].path;
}

static uint64_t add_code(struct elf_pack *elf, const struct code *code, struct code_lines *source)
{
	code_lines_fill(source, code);
	// perf prints a symbol as it is.
	AUTO_FREE char *name = text_printable(code->announced_name ?: code->function->name);
	return elf_pack_add(elf, &(struct elf_function){
					 name, code->start, code->size, code->bytes, source->lines.items,
					 source->lines.count, source->calls.items, source->calls.count,
					 code->eh_frame.bytes, code->eh_frame.size, code->eh_frame.address });
}

static bool has_unpacked(const struct elf_files *elf_files, const struct code_list *codes)
{
	vec_for_each(code, codes) {
		if (!elf_files_hold(elf_files, *code))
			return true;
	}
	return false;
}

struct error *elf_files_write(struct elf_files *elf_files, pid_t pid, uint16_t machine,
			      const struct code_list *codes)
{
	if (!has_unpacked(elf_files, codes))
		return NULL;
	AUTO_STAGED_FILE(file);
	TRY(staged_file_open(&file, elf_files->folder_fd, elf_files->folder, 0600));
	SCOPED(elf_pack) elf = elf_pack_create(file.fd, machine);
	struct packed_elf packed = { 0 };
	CLEANUP(code_lines_deinit) struct code_lines source = { 0 };
	vec_for_each(code, codes) {
		if (elf_files_hold(elf_files, *code))
			continue;
		uint64_t offset = add_code(elf, *code, &source);
		if (offset >> OFFSET_BITS)
			return error_new(ERROR_BAD_INPUT,
					 "process %d announced more than a terabyte of code; "
					 "check its jitdump or map with `jitsight inspect`",
					 pid);
		map_insert(&elf_files->place_by_serial, (*code)->shared.serial)->value =
			elf_files->files.count << OFFSET_BITS | offset;
		packed.function_count++;
	}
	int status = elf_pack_finish(elf, packed.build_id);
	if (status < 0)
		return error_from_errno(-status, "cannot write an ELF file in %s", elf_files->folder);

	// Named by its contents, so that it never replaces a file that another output needs.
	const uint8_t *id = packed.build_id;
	AUTO_FREE char *name = xasprintf("jitted-%d-%02x%02x%02x%02x.so", pid, id[0], id[1], id[2], id[3]);
	TRY(staged_file_commit(&file, name));
	packed.path = xasprintf("%s/%s", elf_files->folder[1] ? elf_files->folder : "", name);
	vec_push(&elf_files->files, packed);
	return NULL;
}
