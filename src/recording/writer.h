/* Writes one recording. Whatever is added reaches the file, with all that it refers to, at the next flush. */
#pragma once

#include "base/error.h"
#include "base/label.h"
#include "code/code_map.h"
#include "code/script.h"
#include "recording/format.h"
#include "source/event.h"

struct writer;

/** Borrows @p fd. @p name is for messages. */
struct writer *writer_create(int fd, const char *name, const struct run_info *run);
void writer_destroy(struct writer *writer);
DEFINE_SCOPED(writer);

/** From now on also writes to @p fd, until that fails. */
void writer_copy_to(struct writer *writer, int fd);

/** Once @p impatient is set, it is an error for a pipe to take nothing for a second. */
void writer_give_up_when(struct writer *writer, const atomic_bool *impatient);

/**
 * Forgets the entries that have not been added for minutes, which are then written again as needed. Their
 * numbers stay valid.
 * @return Whether it may have forgotten some. That is also when callers should forget the numbers they keep.
 */
bool writer_expire(struct writer *writer, uint64_t time_ns);

/* The caller numbers these, from 1 for processes and threads. Adding one again replaces its names. */
void writer_add_stream(struct writer *writer, uint32_t stream, const struct stream *description);
void writer_add_process(struct writer *writer, uint32_t process, pid_t pid, const char *name,
			const char *container);
void writer_add_thread(struct writer *writer, uint32_t thread, uint32_t process, pid_t tid, const char *name);

/* These give the number of the entry, which is written only the first time. */
uint32_t writer_add_string(struct writer *writer, const char *text);
uint32_t writer_add_function(struct writer *writer, const struct function *function);
uint32_t writer_add_code(struct writer *writer, const struct code *code);
uint32_t writer_add_witness(struct writer *writer, const uint8_t *bytes);
uint32_t writer_add_frame(struct writer *writer, const struct stored_frame *frame);
uint32_t writer_add_labels(struct writer *writer, const struct label *labels, size_t count);

/** @param frames Root first; at least one. */
uint32_t writer_add_stack(struct writer *writer, const uint32_t *frames, size_t count);

/** The same for callees of @p stack, or 0. Each frame is replaced by the stack that ends with it. */
uint32_t writer_extend_stack(struct writer *writer, uint32_t stack, uint32_t *frames, size_t count);

/** For code that has no bytes of its own. */
void writer_add_bytes(struct writer *writer, uint32_t code, const uint8_t *bytes, size_t size);
void writer_add_call(struct writer *writer, uint32_t code, uint64_t address, const char *name);
void writer_add_claim(struct writer *writer, uint32_t process, const struct claim *claim);
void writer_add_sample(struct writer *writer, const struct stored_sample *sample);
void writer_add_marker(struct writer *writer, const struct stored_marker *marker);
void writer_add_note(struct writer *writer, unsigned level, const char *text);
void writer_add_script_note(struct writer *writer, const struct script *script, unsigned level,
			    const char *text);
void writer_add_source_line(struct writer *writer, const char *file, uint32_t line, const char *text);
void writer_add_count(struct writer *writer, const char *counter, uint64_t amount);

/** Says that the recording is whole. */
void writer_add_end(struct writer *writer, uint64_t end_ns);

/** After one failure nothing more is written, and every flush fails. */
struct error *writer_flush(struct writer *writer);
