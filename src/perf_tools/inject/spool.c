#include "perf_tools/inject/spool.h"

#include <errno.h>

#include "base/file.h"
#include "base/staged_file.h"

enum { BUFFER_SIZE = 256 * 1024 };

struct error *spool_open(struct spool *spool, const char *folder)
{
	AUTO_FD fd = -1;
	TRY(scratch_file_open(folder, &fd));
	*spool = (struct spool){ fdopen(fd, "w+"), xmalloc(BUFFER_SIZE), folder };
	if (!spool->file)
		return error_from_errno(errno, "cannot open a temporary file in %s", folder);
	fd_take(&fd);
	setvbuf(spool->file, spool->buffer, _IOFBF, BUFFER_SIZE);
	return NULL;
}

void spool_deinit(struct spool *spool)
{
	if (spool->file)
		fclose(spool->file);
	free(spool->buffer);
}

void spool_put(struct spool *spool, const struct spooled *entry, const void *record)
{
	fwrite_unlocked(entry, sizeof(*entry), 1, spool->file);
	fwrite_unlocked(record, entry->size, 1, spool->file);
	spool->count++;
}

static struct error *failure(const struct spool *spool)
{
	return error_from_errno(errno ?: EIO, "cannot keep records in a temporary file in %s", spool->folder);
}

struct error *spool_drain(struct spool *spool,
			  void (*visit)(void *context, const struct spooled *entry,
					struct perf_event_header *record),
			  void *context)
{
	if (fflush(spool->file) != 0 || ferror(spool->file))
		return failure(spool);
	rewind(spool->file);

	AUTO_BUFFER record = { 0 };
	for (struct spooled entry; spool->count; spool->count--) {
		record.count = 0;
		if (!fread_unlocked(&entry, sizeof(entry), 1, spool->file) ||
		    !fread_unlocked(buffer_grow(&record, entry.size), entry.size, 1, spool->file))
			return failure(spool);
		visit(context, &entry, (struct perf_event_header *)record.items);
	}
	rewind(spool->file);
	return NULL;
}
