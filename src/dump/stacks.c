/* Frames are named as in any profile: by writing a recording, here to memory, and reading it. */
#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "dump/session.h"
#include "profile/path.h"
#include "record/writer_thread.h"

#define RECORDING_NAME "the stacks"

struct memory_output {
	struct recording_output output;
	int fd;
};

static struct error *begin_output(struct recording_output *output, struct output_file *file_out)
{
	*file_out = (struct output_file){ container_of(output, struct memory_output, output)->fd, -1,
					  RECORDING_NAME };
	return NULL;
}

static struct error *read_profile(struct dump_session *session, struct profile *profile)
{
	AUTO_FD fd = memfd_create("jitsight-dump", MFD_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot hold " RECORDING_NAME);
	struct memory_output memory = { { begin_output }, fd };
	struct writer_thread *writer;
	TRY(writer_thread_create(&memory.output, "", NULL, &writer));
	converter_finish(session->converter);
	writer_thread_submit(writer, converter_take_records(session->converter), WRITER_END, clock_now_ns());
	TRY(writer_thread_finish(writer));
	lseek(fd, 0, SEEK_SET);
	profile->mapper = session->options->mapper;
	return profile_read(profile, fd, RECORDING_NAME);
}

/* Each line is like "[<0>] futex_wait+0x6b/0x120", and the outermost comes last. */
static uint32_t add_kernel_frames(struct profile *profile, uint32_t stack, char *lines)
{
	uint32_t tier = profile_add_tier(profile, (struct tier){ CODE_KERNEL });
	for (char *end; (end = strrchr(lines, ']')); *end = '\0') {
		if (end == lines || end[-1] != '>' || end[1] != ' ')
			continue;
		AUTO_FREE char *name = xstrndup(end + 2, strcspn(end + 2, "+\n"));
		SCOPED(function) function = function_create(name, NULL, 0, NULL);
		struct profile_frame frame = { profile_add_function(profile, function, CODE_KERNEL) };
		stack = profile_add_stack(profile, stack, profile_add_plain_location(profile, tier, frame));
	}
	return stack;
}

/* Gives each thread the stack that a choice of frames leaves it, if that is more than a stand-in. */
static void choose_frames(struct thread_dump *dump, enum frame_choice frames)
{
	struct profile *profile = dump->profile;
	frame_filter_apply(&(struct frame_filter){ frames }, profile);
	samples_for_each(sample, &profile->samples) {
		uint64_t index;
		uint32_t leaf = stack_frame_at(profile, sample->stack, 0).function;
		if (!text_to_u64(profile_sample_label(profile, sample, LABEL_DUMPED), &index) ||
		    index >= dump->threads.count || profile->functions.items[leaf].kind == NAME_LEFT_OUT)
			continue;
		dump->threads.items[index].stack = sample->stack;
	}
}

struct error *dump_name_stacks(struct dump_session *session)
{
	struct thread_dump *dump = session->dump;
	dump->profile = profile_create();
	TRY(read_profile(session, dump->profile));
	if (dump->profile->samples.count != dump->threads.count)
		return error_new(ERROR_UNSUPPORTED,
				 "process %d has more stacks than a recording holds; "
				 "try `jitsight record -e wall`",
				 dump->process.pid);

	for (enum frame_choice frames = FRAMES_ALL; frames <= session->options->frames; frames++)
		choose_frames(dump, frames);
	AUTO_PATH path = { 0 };
	vec_for_each(thread, &dump->threads) {
		call_path_of_stack(dump->profile, thread->stack, &path);
		vec_for_each(step, &path) {
			const struct profile_function *function =
				&dump->profile->functions.items[step->function];
			if (function_is_managed(function))
				thread->origin = MAX(thread->origin, function->origin ?: ORIGIN_DEPENDENCY);
		}
		if (thread->kernel_stack)
			thread->stack = add_kernel_frames(dump->profile, thread->stack, thread->kernel_stack);
	}
	return NULL;
}
