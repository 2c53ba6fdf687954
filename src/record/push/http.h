/* POSTs to one URL, over a connection that is kept open. Redirects are not followed. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/error.h"

struct http_headers {
	char **items; // "Name: value", each its own allocation.
	size_t count, capacity;
};

static inline void http_headers_deinit(struct http_headers *headers)
{
	vec_for_each(header, headers)
		free(*header);
	vec_free(headers);
}

#define AUTO_HTTP_HEADERS CLEANUP(http_headers_deinit) struct http_headers

struct http_reply {
	long status;
	uint64_t retry_after_s; // 0 if the server did not say.
	bool is_web_page;
	struct buffer body; // Its beginning. The caller frees it.
};

struct http;

/**
 * Checks the URL, and connects to nothing yet. Call it before any thread starts.
 * @param ca_path The certificates to trust in place of the system's, or NULL.
 * @param deadline_ns When to abandon a request. Another thread may bring it forward.
 */
struct error *http_create(const char *url, const char *ca_path, const _Atomic uint64_t *deadline_ns,
			  struct http **http_out);
void http_destroy(struct http *http);

/** Fails only if no answer came. */
struct error *http_post(struct http *http, const struct http_headers *headers, const struct buffer *body,
			struct http_reply *reply);
