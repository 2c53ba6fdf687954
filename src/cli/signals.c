#include "cli/signals.h"

#include <errno.h>

static struct recorder *_Atomic running;
static atomic_bool has_command, asked_to_end;
static sigset_t held_back;

static void on_signal(int number, siginfo_t *info, UNUSED void *context)
{
	// Such as the SIGPIPE of a write of ours.
	if (info->si_code <= SI_USER && info->si_pid == getpid())
		return;
	int saved = errno;
	bool stops = !has_command || number == SIGINT || number == SIGTERM;
	if (stops || number == SIGHUP)
		asked_to_end = true;
	struct recorder *recorder = running;
	if (recorder && has_command)
		recorder_pass_signal(recorder, info);
	if (recorder && stops)
		recorder_stop(recorder, number);
	errno = saved;
}

static bool is_caught(int number, const struct signal_settings *inherited)
{
	switch (number) {
	case SIGINT:
	case SIGTERM:
		return true; // A script's background job ignores the first, and is still stopped with it.
	case SIGWINCH:
	case SIGURG:
		return has_command;
	case SIGSEGV:
	case SIGBUS:
	case SIGILL:
	case SIGFPE:
	case SIGTRAP:
	case SIGSYS:
	case SIGCHLD:
	case SIGCONT:
	case SIGTSTP:
	case SIGTTIN:
	case SIGTTOU:
		return false; // Faults and job control are our own.
	default:
		return has_command || !sigismember(&inherited->ignored, number);
	}
}

struct error *signals_start_recorder(struct recorder_options *options, struct recording_output *output,
				     struct recorder **recorder_out)
{
	has_command = options->command != NULL;
	options->command_signals = signal_settings_now();
	for (int number = 1; number < NSIG; number++) {
		if (is_caught(number, &options->command_signals))
			sigaddset(&held_back, number);
	}
	pthread_sigmask(SIG_BLOCK, &held_back, NULL);

	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_mask = held_back,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&held_back, number) == 1)
			sigaction(number, &action, NULL);
	}
	signal(SIGCHLD, SIG_DFL); // While it is ignored, the kernel throws exit statuses away.

	// An attach may have much to read, and must not be deaf meanwhile.
	SCOPED(recorder) recorder = recorder_create(options);
	signals_forward(has_command ? NULL : recorder);
	struct error *err = recorder_start(recorder, output);
	pthread_sigmask(SIG_BLOCK, &held_back, NULL);
	signals_forward(NULL);
	if (!err)
		*recorder_out = TAKE(recorder);
	return err;
}

void signals_forward(struct recorder *recorder)
{
	running = recorder;
	if (recorder)
		pthread_sigmask(SIG_UNBLOCK, &held_back, NULL);
}

bool signals_ask_to_end(void)
{
	return asked_to_end;
}
