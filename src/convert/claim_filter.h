/*
 * The claims of one process, and which of them its recording needs: those that could name an address
 * that was sampled, whether they come before the sample or after. Only sampled code is stored.
 */
#pragma once

#include "code/verdict.h"
#include "convert/record_batch.h"

struct ledger;

/** @param parent For a process that was forked at @p fork_ns, and so has its parent's code; or NULL. */
struct ledger *ledger_create(uint32_t process, struct memory *memory, struct ledger *parent,
			     uint64_t fork_ns);
void ledger_destroy(struct ledger *ledger);
const struct timeline *ledger_timeline(const struct ledger *ledger);

void ledger_add(struct ledger *ledger, const struct claim *claim);

/** Reads the bytes of code that came with none. That can be done only while it has one holder. */
void ledger_fetch_bytes(const struct ledger *ledger, const struct claim *claim);

/** Publishes those of the claims added since the last call that earlier samples need; or, with @p all, each.
 */
void ledger_settle(struct ledger *ledger, bool all, struct findings *out);

/** Publishes the claims that @p sighting needs. @return The verdict on what is known so far. */
struct verdict ledger_sight(struct ledger *ledger, const struct sighting *sighting, struct findings *out);

/** Forgets old claims, if that is worth the time. No sample before @p time_ns is still to come. */
void ledger_tidy(struct ledger *ledger, uint64_t time_ns);

/** A new recording begins, which has none of the claims. The last one is still told of those it needs. */
void ledger_begin_period(struct ledger *ledger);
