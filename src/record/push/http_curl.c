/* libcurl is loaded on demand: the thirty libraries that it brings would slow every command's start. */
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "config.h"
#include "record/push/http.h"

enum { CONNECT_TIMEOUT_S = 10, TIMEOUT_S = 60, MAX_REPLY_SIZE = 4096 };

// clang-format off
#define LIBCURL_FUNCTIONS(X) \
	X(easy_cleanup) X(easy_getinfo) X(easy_init) X(easy_perform) X(easy_setopt) X(easy_strerror) \
	X(free) X(slist_append) X(slist_free_all) X(url) X(url_cleanup) X(url_get) X(url_set)
// clang-format on

#define DECLARE(name) __typeof__(curl_##name) *(name);
static struct {
	LIBCURL_FUNCTIONS(DECLARE)
} libcurl;

struct http {
	CURL *curl;
	const _Atomic uint64_t *deadline_ns;
	char failure[CURL_ERROR_SIZE];
};

static struct error *load_libcurl(void)
{
	void *library = dlopen("libcurl.so.4", RTLD_NOW) ?: dlopen("libcurl-gnutls.so.4", RTLD_NOW);
	bool is_whole = library;
#define FIND(name) is_whole = is_whole && (libcurl.name = dlsym(library, "curl_" #name));
	LIBCURL_FUNCTIONS(FIND)
	return is_whole ? NULL
			: error_new(ERROR_UNSUPPORTED,
				    "--push needs libcurl 7.66 or later; install it (libcurl4 on Debian)");
}

static size_t on_data(char *bytes, UNUSED size_t one, size_t size, void *context)
{
	struct buffer *body = context;
	buffer_put(body, bytes, MIN(size, MAX_REPLY_SIZE - body->count));
	return size;
}

static int is_overdue(void *context, UNUSED curl_off_t down_total, UNUSED curl_off_t down,
		      UNUSED curl_off_t up_total, UNUSED curl_off_t up)
{
	return clock_now_ns() >= *((const struct http *)context)->deadline_ns;
}

static bool has_part(CURLU *url, CURLUPart part)
{
	char *text = NULL;
	bool found = libcurl.url_get(url, part, &text, 0) == CURLUE_OK;
	libcurl.free(text);
	return found;
}

static struct error *check_url(const char *text)
{
	CURLU *url = libcurl.url();
	bool is_http = strncasecmp(text, "http://", strlen("http://")) == 0 ||
		       strncasecmp(text, "https://", strlen("https://")) == 0;
	bool is_valid = is_http && libcurl.url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
	bool has_login = has_part(url, CURLUPART_USER) || has_part(url, CURLUPART_PASSWORD);
	libcurl.url_cleanup(url);
	if (!is_valid)
		return error_new(ERROR_USAGE,
				 "--push takes a URL such as http://HOST:PORT or https://HOST/PATH");
	if (has_login)
		return error_new(ERROR_USAGE,
				 "every user can see a password in a URL; put it in --push-auth FILE");
	return NULL;
}

struct error *http_create(const char *url, const char *ca_path, const _Atomic uint64_t *deadline_ns,
			  struct http **http_out)
{
	TRY(load_libcurl());
	TRY(check_url(url));
	if (ca_path && access(ca_path, R_OK) != 0)
		return error_from_errno(errno, "cannot read the certificates in %s", ca_path);
	CURL *curl = libcurl.easy_init();
	if (!curl)
		return error_new(ERROR_SYSTEM, "cannot set up libcurl");

	struct http *http = NEW(struct http);
	*http = (struct http){ curl, deadline_ns };
	libcurl.easy_setopt(curl, CURLOPT_URL, url);
	libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "jitsight/" JITSIGHT_VERSION);
	libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
	libcurl.easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_S);
	libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, http->failure);
	libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	libcurl.easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_overdue);
	libcurl.easy_setopt(curl, CURLOPT_XFERINFODATA, http);
	libcurl.easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	if (ca_path) {
		libcurl.easy_setopt(curl, CURLOPT_CAINFO, ca_path);
		libcurl.easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	*http_out = http;
	return NULL;
}

void http_destroy(struct http *http)
{
	libcurl.easy_cleanup(http->curl);
	free(http);
}

struct error *http_post(struct http *http, const struct http_headers *headers, const struct buffer *body,
			struct http_reply *reply)
{
	// With no value, this keeps curl from waiting a second for leave to send a large body.
	struct curl_slist *list = libcurl.slist_append(NULL, "Expect:");
	vec_for_each(header, headers)
		list = libcurl.slist_append(list, *header);

	CURL *curl = http->curl;
	libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, list);
	libcurl.easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->count);
	libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, body->items);
	libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, &reply->body);
	CURLcode code = libcurl.easy_perform(curl);
	libcurl.slist_free_all(list);
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_new(ERROR_SYSTEM, "the server did not answer in time");
	if (code != CURLE_OK)
		return error_new(
			ERROR_SYSTEM, "%s%s", *http->failure ? http->failure : libcurl.easy_strerror(code),
			code == CURLE_PEER_FAILED_VERIFICATION ? "; --push-ca names the certificates to trust"
							       : "");

	const char *type = NULL;
	libcurl.easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
	reply->is_web_page =
		reply->body.count && (strcasestr(type ?: "", "text/html") || reply->body.items[0] == '<');

	curl_off_t retry_after_s = 0;
	libcurl.easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
	libcurl.easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_s);
	reply->retry_after_s = (uint64_t)MAX(retry_after_s, 0);
	return NULL;
}
