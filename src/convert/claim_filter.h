/*
 * The claims of one process, and which of them its recording needs: those that could name an address
 * that was sampled, whether they come before the sample or after. Only sampled code is stored.
 */
#pragma once

#include "code/verdict.h"
#include "convert/record_batch.h"

struct claim_filter;

/** @param parent For a process that was forked at @p fork_ns, and so has its parent's code; or NULL. */
struct claim_filter *claim_filter_create(uint32_t process, struct memory *memory, struct claim_filter *parent,
					 uint64_t fork_ns);
void claim_filter_destroy(struct claim_filter *filter);
const struct code_map *claim_filter_code_map(const struct claim_filter *filter);

void claim_filter_add(struct claim_filter *filter, const struct claim *claim);

/** Reads the bytes of code that came with none. That can be done only while it has one holder. */
void claim_filter_fetch_bytes(const struct claim_filter *filter, const struct claim *claim);

/** Publishes the claims added since the last call that earlier samples need; or, with @p all, each. */
void claim_filter_flush(struct claim_filter *filter, bool all, struct record_batch *out);

/** Publishes the claims that @p sighting needs. @return The verdict on what is known so far. */
struct verdict claim_filter_add_sighting(struct claim_filter *filter, const struct sighting *sighting,
					 struct record_batch *out);

/** Forgets old claims, if that is worth the time. No sample before @p time_ns is still to come. */
void claim_filter_prune(struct claim_filter *filter, uint64_t time_ns);

/**
 * Prunes, and if that frees little, forgets all claims.
 * @return 0, or the time before which the code map can name nothing any more.
 */
uint64_t claim_filter_make_room(struct claim_filter *filter, uint64_t time_ns);

/** A new recording begins, which has none of the claims. The last one is still told of those it needs. */
void claim_filter_begin_period(struct claim_filter *filter);
