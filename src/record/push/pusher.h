/* The thread that sends the spool to a server, oldest first. It shares nothing with sampling but files. */
#pragma once

#include "record/push/protocol.h"
#include "record/rotation.h"

#define CREDENTIALS_VARIABLE "JITSIGHT_PUSH_AUTH"

struct push_options {
	const char *url;
	const struct protocol *protocol;
	struct labels labels;
	const char *credentials; // The text of CREDENTIALS_VARIABLE, or NULL.
	const char *credentials_path; // Read for each request, since tokens expire; or NULL.
	const char *ca_path;
	uint64_t period_ns;
	say_fn *say;
};

struct pusher;

/** Checks all that can be checked without the server. @p options must outlive the pusher. */
struct error *pusher_create(const struct push_options *options, struct pusher **pusher_out);

/** @p rotation must outlive the pusher. */
struct error *pusher_start(struct pusher *pusher, struct rotation *rotation);

/** Takes a few seconds at most to send what is waiting. The rest stays in the spool. */
void pusher_destroy(struct pusher *pusher);
DEFINE_SCOPED(pusher);
