/* Ctrl-C, SIGTERM and SIGHUP end a recorder cleanly, even if they come before it exists. */
#pragma once

#include "record/recorder.h"

/** recorder_start, with the signals caught from before it. */
struct error *stop_signals_start(const struct recorder_options *options, struct recording_output *output,
				 struct recorder **recorder_out);

/** From now on they stop @p recorder, as does one that has come already. NULL ends that. */
void stop_signals_forward(struct recorder *recorder);

/** Whether one has come. */
bool stop_signals_caught(void);
