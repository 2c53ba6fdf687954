#include "cli/stop_signals.h"

#include <signal.h>

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

/* For the signal handler. A signal can come before the recorder exists. */
static struct recorder *_Atomic running;
static atomic_int early_signal;

static void on_signal(int number, siginfo_t *info, UNUSED void *context)
{
	struct recorder *recorder = running;
	early_signal = number;
	if (recorder)
		recorder_stop(recorder, number, number == SIGINT && info->si_code == SI_KERNEL);
}

/* Under nohup, or in the background of a script, an ignored signal must stay so for a launched command. */
static void catch_stop_signals(bool even_if_ignored)
{
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++) {
		struct sigaction old;
		sigaction(stop_signals[i], NULL, &old);
		if (old.sa_handler != SIG_IGN || (even_if_ignored && stop_signals[i] != SIGHUP))
			sigaction(stop_signals[i],
				  &(struct sigaction){ .sa_sigaction = on_signal,
						       .sa_flags = SA_SIGINFO | SA_RESTART },
				  NULL);
	}
}

struct error *stop_signals_start(const struct recorder_options *options, struct recording_output *output,
				 struct recorder **recorder_out)
{
	catch_stop_signals(false);
	TRY(recorder_start(options, output, recorder_out));
	catch_stop_signals(true);
	return NULL;
}

void stop_signals_forward(struct recorder *recorder)
{
	running = recorder;
	if (recorder && early_signal)
		recorder_stop(recorder, early_signal, false);
}

bool stop_signals_caught(void)
{
	return early_signal != 0;
}
