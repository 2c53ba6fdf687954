#include <curl/curl.h>
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "config.h"
#include "continuous/http.h"

enum { CONNECT_TIMEOUT_S = 10, TIMEOUT_S = 60, MAX_REPLY_SIZE = 4096 };

struct http {
	CURL *curl;
	const _Atomic uint64_t *deadline_ns;
	char failure[CURL_ERROR_SIZE];
};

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
	bool found = curl_url_get(url, part, &text, 0) == CURLUE_OK;
	curl_free(text);
	return found;
}

static struct error *check_url(const char *text)
{
	CURLU *url = curl_url();
	bool is_http = strncasecmp(text, "http://", strlen("http://")) == 0 ||
		       strncasecmp(text, "https://", strlen("https://")) == 0;
	bool is_valid = is_http && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
	bool has_login = has_part(url, CURLUPART_USER) || has_part(url, CURLUPART_PASSWORD);
	curl_url_cleanup(url);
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
	TRY(check_url(url));
	if (ca_path && access(ca_path, R_OK) != 0)
		return error_from_errno(errno, "cannot read the certificates in %s", ca_path);
	CURL *curl = curl_easy_init();
	if (!curl)
		return error_new(ERROR_SYSTEM, "cannot set up libcurl");

	struct http *http = NEW(struct http);
	*http = (struct http){ curl, deadline_ns };
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "jitsight/" JITSIGHT_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->failure);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_overdue);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, http);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	if (ca_path) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_path);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	*http_out = http;
	return NULL;
}

void http_destroy(struct http *http)
{
	curl_easy_cleanup(http->curl);
	free(http);
}

struct error *http_post(struct http *http, const struct http_headers *headers, const struct buffer *body,
			struct http_reply *reply)
{
	// With no value, this keeps curl from waiting a second for leave to send a large body.
	struct curl_slist *list = curl_slist_append(NULL, "Expect:");
	vec_for_each(header, headers)
		list = curl_slist_append(list, *header);

	CURL *curl = http->curl;
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->count);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body->items);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply->body);
	CURLcode code = curl_easy_perform(curl);
	curl_slist_free_all(list);
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_new(ERROR_SYSTEM, "the server did not answer in time");
	if (code != CURLE_OK)
		return error_new(
			ERROR_SYSTEM, "%s%s", *http->failure ? http->failure : curl_easy_strerror(code),
			code == CURLE_PEER_FAILED_VERIFICATION ? "; --push-ca names the certificates to trust"
							       : "");

	curl_off_t retry_after_s = 0;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_s);
	reply->retry_after_s = (uint64_t)MAX(retry_after_s, 0);
	return NULL;
}
