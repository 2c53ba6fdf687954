#include "record/push/http.h"

static struct error *unsupported(void)
{
	return error_new(
		ERROR_UNSUPPORTED,
		"this jitsight was built without libcurl, so it cannot push; use a build that has it, or "
		"--rotate and send the files of `jitsight export -f pprof`");
}

struct error *http_create(UNUSED const char *url, UNUSED const char *ca_path,
			  UNUSED const _Atomic uint64_t *deadline_ns, UNUSED struct http **http_out)
{
	return unsupported();
}

void http_destroy(UNUSED struct http *http)
{
}

struct error *http_post(UNUSED struct http *http, UNUSED const struct http_headers *headers,
			UNUSED const struct buffer *body, UNUSED struct http_reply *reply)
{
	return unsupported();
}
