/* One address space, as of the event being handled. An exec begins a new one. */
#pragma once

#include "native/image.h"
#include "os/time_namespace.h"
#include "process/memory.h"
#include "process/past.h"
#include "source/event.h"

enum mapping_kind {
	MAPPING_IMAGE,
	MAPPING_LOST_FILE, // A file that could be neither opened nor read from memory, or is 32-bit.
	MAPPING_GENERATED, // No ELF file is behind it: anonymous, memfd, /dev/zero, a PE file.
};

struct mapping {
	enum mapping_kind kind;
	uint64_t start, end, file_offset, inode;
	const char *path; // Lives while a mapping has it; "" if anonymous.
	struct image *image;
	uint64_t bias; // Add it to an ELF address to get a remote address.
	bool inherited; // The parent made it, before the fork.
	bool moved; // The image's text, in other memory.
	bool shared_with_forks; // Anonymous, and the same memory wherever its inode is mapped.
};

/* Where generated memory lies in place of a file's text, which it may be a copy of. See moved_text.h. */
struct covered_text {
	struct mapping text;
	uint64_t compared_ns; // When its bytes first were; 0 if not yet.
};

enum { PROCESS_MAX_COVERED = 256 };

struct process {
	pid_t pid;
	pid_t own_pid; // As it knows itself, inside its pid namespace; 0 if that was not learnt in time.
	uid_t uid; // Effective.
	bool live; // False when its events come from a file: there is no /proc for it.
	struct past_run *past; // What that file knows, or NULL.
	bool is_32_bit; // Of its samples only the pc is of use.
	bool attached; // It was running before the recording began.
	uint64_t began_wall_ns; // When the pid came to mean this process; 0 if unknown.
	struct time_offsets time_offsets;
	char *container; // Its id or name; NULL outside of one.
	int root_fd; // Its "/", which stays usable after it exits.
	int mounts_fd; // Its mount namespace if not ours, or -1. The mounts below its root end with it.
	struct memory *memory;
	VEC(struct mapping) mappings; // The executable ones, by address.
	VEC(char *) paths;
	VEC(struct covered_text) covered;
	bool searched_for_text;
};

/** @param parent Gives what can no longer be learnt about a process that has already gone; may be NULL. */
struct process *process_create(pid_t pid, bool live, const struct process *parent);

/** Makes it a process of a past run. If it is still there, its pid namespace and its root are learnt. */
void process_set_past(struct process *process, struct past_run *past, const struct process *parent);
void process_destroy(struct process *process);
void process_copy_mappings(struct process *child, const struct process *parent);

/** Valid until the mappings change. */
const struct mapping *process_mapping_at(const struct process *process, uint64_t remote_addr);

/** Where the file of @p mapping has a symbol that it exports, or 0. */
uint64_t mapping_export(const struct mapping *mapping, const char *symbol);

/** The same, in whichever of its files has it. */
uint64_t process_export(const struct process *process, const char *symbol);

/** The index of the first mapping that ends after @p remote_addr. */
size_t process_first_mapping_from(const struct process *process, uint64_t remote_addr);

bool process_has_generated_code(const struct process *process);

/** With a hold of its own on the image. */
struct mapping mapping_part(const struct mapping *mapping, uint64_t start, uint64_t end);

/** Notes the part of @p text that @p other overlaps, if one is of an image and the other is generated. */
void process_note_covered(struct process *process, const struct mapping *text, const struct mapping *other);

/** Puts @p mapping over whatever was there, copying its path and holding its image. */
void process_map(struct process *process, const struct mapping *mapping);

/**
 * Opens a regular file for reading by the path that the process would use. No link leads out of its root,
 * and a FIFO or device is never opened.
 * @return The descriptor, or a negative errno.
 */
int process_open_file(const struct process *process, const char *path);

/** A thread's id in the process's own pid namespace, or 0. */
pid_t process_own_tid(const struct process *process, pid_t tid);

/** The value of a variable in the environment that it started with, for the caller to free, or NULL. */
char *process_getenv(const struct process *process, const char *name);
