/*
 * Signals that reach a recorder. SIGINT and SIGTERM end it cleanly. A launched command gets those and all
 * others; without one, any signal that would kill the recorder ends it cleanly too.
 */
#pragma once

#include "record/recorder.h"

/** Creates and starts a recorder. Signals are then held back until signals_forward. */
struct error *signals_start_recorder(struct recorder_options *options, struct recording_output *output,
				     struct recorder **recorder_out);

/** From now on they go to @p recorder. NULL ends that. */
void signals_forward(struct recorder *recorder);

/** Whether one has come that asks jitsight to end. */
bool signals_ask_to_end(void);
