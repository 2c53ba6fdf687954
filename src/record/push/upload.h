/* A recording on its way to a store, in requests of which each is sent until it is settled, and then never
 * again. */
#pragma once

#include "record/push/protocol.h"
#include "record/rotation.h"

struct upload {
	const struct protocol *protocol;
	char *name; // Of the recording; NULL if there is none.
	struct slices slices;
	size_t settled; // How many of them were taken, or refused for good.
	struct error *refusal; // The first that was for good.
};

struct request {
	struct buffer body;
	size_t slice_count, cost;
};

/** Turns to that recording, unless it is in hand, and goes on from where an earlier run got to. */
struct error *upload_open(struct upload *upload, const struct rotation_loan *loan,
			  const struct labels *labels);

static inline bool upload_is_done(const struct upload *upload)
{
	return upload->settled == upload->slices.count;
}

/** At least one slice, and more within @p max_cost. The caller frees the body. */
struct request upload_next_request(const struct upload *upload, size_t max_cost);

/** @param refusal Taken over; NULL if the store took the request. */
void upload_settle(struct upload *upload, const struct rotation_loan *loan, const struct request *request,
		   struct error *refusal);
void upload_close(struct upload *upload);
