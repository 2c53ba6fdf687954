/*
 * Slow captures are taken less often, and a sample that is kept has the weight of those left out before it.
 * Whether one is affordable depends on earlier captures, not on the sample at hand.
 */
#pragma once

#include "base/map.h"
#include "source/event.h"

/* How much longer each thread may be held. */
struct capture_budgets {
	uint64_t period_ns; // Between samples, or 0 if they do not count time.
	struct map by_tid;
	unsigned short random[3];
};

/** Call for each sample that needs a capture. @return Whether its thread can afford one. */
bool capture_budgets_earn(struct capture_budgets *budgets, pid_t tid);
void capture_budgets_spend(struct capture_budgets *budgets, pid_t tid, uint64_t cost_ns);
void capture_budgets_deinit(struct capture_budgets *budgets);

/* The samples that wait for a later one of their thread and event. All zeroes is an empty one. */
struct left_out_samples {
	struct map by_tid;
};

enum capture_chance {
	CAPTURE_TRIED,
	CAPTURE_UNAFFORDABLE,
	CAPTURE_DELAYED, // By the machine, whatever the thread was running.
};

/**
 * Call for each sample that needed a capture, once it has that or has missed it.
 * @return False if it is left out. Otherwise it has taken the weight that was waiting.
 */
bool left_out_samples_pass(struct left_out_samples *waiting, struct event *event, enum capture_chance chance);
void left_out_samples_deinit(struct left_out_samples *waiting);
