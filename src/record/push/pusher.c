#include "record/push/pusher.h"

#include <poll.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "record/push/credentials.h"
#include "record/push/upload.h"

#define MAX_FIRST_PAUSE_NS NS_PER_S
#define MAX_PAUSE_NS (120 * NS_PER_S)
#define PARTING_NS (3 * NS_PER_S)
#define NEVER UINT64_MAX

enum { MAX_RETRY_AFTER_S = 3600, MAX_QUOTED_REPLY = 200 };

enum { MAX_COST_PER_S = 3 << 20 }; // Pyroscope takes 4 MB by default.

/* A 500 may be about this one body, which must not hold up all that follow it. */
enum { MAX_SERVER_ERRORS = 5 };

enum {
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_CONFLICT = 409,
	HTTP_TOO_LARGE = 413,
	HTTP_UNPROCESSABLE = 422,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_SERVER_ERROR = 500,
	HTTP_BAD_GATEWAY = 502,
	HTTP_UNAVAILABLE = 503,
	HTTP_GATEWAY_TIMEOUT = 504,
};

struct pusher {
	const struct push_options *options;
	struct http *http;
	struct rotation *rotation; // NULL until the thread runs.
	pthread_t thread;
	int stop_fd;
	_Atomic uint64_t deadline_ns; // NEVER until it is told to stop.

	uint64_t pause_ns; // 0 while all is well.
	uint64_t retry_at_ns;
	uint64_t barred_until_ns; // By the server, so it holds even for a last try.
	uint64_t paced_until_ns;

	struct upload upload;
	unsigned server_errors; // For the request in hand.
	size_t max_request_cost;
};

static struct error *make_headers(const struct push_options *options, struct http_headers *headers)
{
	vec_push(headers, xasprintf("Content-Type: %s", options->protocol->content_type));
	if (options->protocol->content_encoding)
		vec_push(headers, xasprintf("Content-Encoding: %s", options->protocol->content_encoding));
	if (options->credentials_path)
		return credentials_read(options->credentials_path, headers);
	return credentials_parse(options->credentials ?: "", CREDENTIALS_VARIABLE, headers);
}

static const char *remedy_for(long status)
{
	if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
		return "; check --push-auth or " CREDENTIALS_VARIABLE;
	if (status == HTTP_NOT_FOUND || status / 100 == 3)
		return "; check the URL and --push-format";
	return status == HTTP_TOO_LARGE ? "; lower -F or --rotate" : "";
}

static struct error *describe_refusal(struct http_reply *reply)
{
	if (reply->is_web_page && reply->status / 100 == 2) // As Parca does for a route that it lacks.
		return error_new(ERROR_SYSTEM, "the server answered with a web page%s",
				 remedy_for(HTTP_NOT_FOUND));
	const char *text = buffer_text(&reply->body);
	int length = (int)MIN(strcspn(text, "\r\n"), MAX_QUOTED_REPLY);
	return error_new(ERROR_SYSTEM, "the server answered %ld%s%.*s%s", reply->status, length ? ": " : "",
			 length, text, remedy_for(reply->status));
}

/* A wrong URL or password is the operator's to mend, so only a refusal of the body itself is final. */
static bool is_final(struct pusher *pusher, long status)
{
	if (pusher->options->protocol->forbids_most_retries)
		return status != HTTP_TOO_MANY_REQUESTS && status != HTTP_BAD_GATEWAY &&
		       status != HTTP_UNAVAILABLE && status != HTTP_GATEWAY_TIMEOUT;
	return status == HTTP_BAD_REQUEST || status == HTTP_CONFLICT || status == HTTP_TOO_LARGE ||
	       status == HTTP_UNPROCESSABLE ||
	       (status == HTTP_SERVER_ERROR && ++pusher->server_errors == MAX_SERVER_ERRORS);
}

static struct error *judge(struct pusher *pusher, struct http_reply *reply, bool *final_out)
{
	const struct protocol *protocol = pusher->options->protocol;
	if (reply->status / 100 == 2 && !reply->is_web_page) {
		buffer_text(&reply->body);
		AUTO_FREE char *why = protocol->find_rejection
					      ? protocol->find_rejection(buffer_cursor(&reply->body))
					      : NULL;
		*final_out = true;
		return why ? error_new(ERROR_SYSTEM, "the server rejected some of it: %s", why) : NULL;
	}
	if (reply->retry_after_s)
		pusher->barred_until_ns =
			clock_now_ns() + MIN(reply->retry_after_s, MAX_RETRY_AFTER_S) * NS_PER_S;
	else if (reply->status == HTTP_TOO_MANY_REQUESTS)
		pusher->barred_until_ns = clock_now_ns() + MAX_FIRST_PAUSE_NS;
	*final_out = is_final(pusher, reply->status);
	return describe_refusal(reply);
}

/* @param final_out Whether another try would be of no use. */
static struct error *send_request(struct pusher *pusher, const struct request *request, bool *final_out)
{
	AUTO_HTTP_HEADERS headers = { 0 };
	*final_out = false;
	TRY(make_headers(pusher->options, &headers));
	struct http_reply reply = { 0 };
	struct error *err = http_post(pusher->http, &headers, &request->body, &reply);
	if (!err)
		err = judge(pusher, &reply, final_out);
	if (reply.status)
		pusher->paced_until_ns = clock_now_ns() + request->cost * NS_PER_S / MAX_COST_PER_S;

	// Pyroscope may keep some profiles of a request that it refuses, which then count twice.
	if (reply.status == HTTP_TOO_MANY_REQUESTS)
		pusher->max_request_cost = 0;
	buffer_deinit(&reply.body);
	if (!err && pusher->pause_ns) {
		pusher->options->say("push: the server takes profiles again");
		pusher->pause_ns = 0;
	}
	return err;
}

/* Each pause is cut by a random part, so that a fleet does not come back all at once. */
static void back_off(struct pusher *pusher)
{
	uint64_t first_ns = MIN(pusher->options->period_ns / 2, MAX_FIRST_PAUSE_NS), random = 0;
	pusher->pause_ns = MIN(MAX(2 * pusher->pause_ns, first_ns), MAX_PAUSE_NS);
	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = clock_now_ns();
	pusher->retry_at_ns = MAX(clock_now_ns() + pusher->pause_ns - random % (pusher->pause_ns / 2),
				  pusher->barred_until_ns);
}

/* @return Why the request must be sent again, or NULL. */
static struct error *send_next_request(struct pusher *pusher, const struct rotation_loan *loan)
{
	struct request request = upload_next_request(&pusher->upload, pusher->max_request_cost);
	bool final;
	struct error *err = send_request(pusher, &request, &final);
	buffer_deinit(&request.body);
	if (!final)
		return err;
	pusher->server_errors = 0;
	upload_settle(&pusher->upload, loan, &request, err);
	return NULL;
}

/* @return Whether that got it any further. */
static bool try_to_send(struct pusher *pusher, struct rotation_loan *loan)
{
	struct upload *upload = &pusher->upload;
	SCOPED(error) unreadable = upload_open(upload, loan, &pusher->options->labels);
	SCOPED(error) err = unreadable || upload_is_done(upload) ? NULL : send_next_request(pusher, loan);
	if (unreadable || upload_is_done(upload)) {
		const struct error *reason = unreadable ?: upload->refusal;
		rotation_return(pusher->rotation, loan, reason ? LOAN_DROPPED : LOAN_SENT,
				reason ? reason->message : NULL);
		upload_close(upload);
		return true;
	}

	rotation_return(pusher->rotation, loan, LOAN_RETRY, NULL);
	if (!err)
		return true;
	back_off(pusher);
	if (pusher->deadline_ns == NEVER)
		pusher->options->say("push: %s (next try in %.1f s)", err->message,
				     (double)time_before(pusher->retry_at_ns, clock_now_ns()) / NS_PER_S);
	else
		pusher->options->say("push: %s", err->message);
	return false;
}

/* Returns early if @p fd, which may be -1, is signalled, or if it is time to stop. */
static void wait_until(const struct pusher *pusher, uint64_t until_ns, int fd)
{
	struct pollfd waits[] = { { fd, POLLIN }, { pusher->stop_fd, POLLIN } };
	struct timespec timeout = ns_timespec(time_before(until_ns, clock_now_ns()));
	ppoll(waits, ARRAY_SIZE(waits), until_ns == NEVER ? NULL : &timeout, NULL);
}

static void *run(void *argument)
{
	struct pusher *pusher = argument;
	int news_fd = rotation_news_fd(pusher->rotation);
	struct rotation_loan loan;
	while (pusher->deadline_ns == NEVER) {
		wakeup_clear(news_fd);
		uint64_t ready_ns =
			MAX(MAX(pusher->retry_at_ns, pusher->paced_until_ns), pusher->barred_until_ns);
		if (clock_now_ns() < ready_ns)
			wait_until(pusher, ready_ns, -1);
		else if (rotation_lend(pusher->rotation, &loan))
			try_to_send(pusher, &loan);
		else
			wait_until(pusher, NEVER, news_fd);
	}

	while (MAX(clock_now_ns(), pusher->paced_until_ns) < pusher->deadline_ns &&
	       clock_now_ns() >= pusher->barred_until_ns && rotation_lend(pusher->rotation, &loan)) {
		struct timespec ready = ns_timespec(pusher->paced_until_ns);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &ready, NULL);
		if (!try_to_send(pusher, &loan))
			break;
	}
	return NULL;
}

struct error *pusher_create(const struct push_options *options, struct pusher **pusher_out)
{
	SCOPED(pusher) pusher = NEW(struct pusher);
	pusher->options = options;
	pusher->stop_fd = wakeup_create();
	pusher->deadline_ns = NEVER;
	pusher->upload.protocol = options->protocol;
	pusher->max_request_cost = SLICE_MAX_COST;

	AUTO_FREE char *url = protocol_url(options->protocol, options->url);
	AUTO_HTTP_HEADERS headers = { 0 };
	TRY(http_create(url, options->ca_path, &pusher->deadline_ns, &pusher->http));
	TRY(make_headers(options, &headers));
	*pusher_out = TAKE(pusher);
	return NULL;
}

struct error *pusher_start(struct pusher *pusher, struct rotation *rotation)
{
	pusher->rotation = rotation;
	struct error *err = thread_start("push", run, pusher, &pusher->thread);
	if (err)
		pusher->rotation = NULL;
	return err;
}

void pusher_destroy(struct pusher *pusher)
{
	pusher->deadline_ns = clock_now_ns() + PARTING_NS;
	wakeup_signal(pusher->stop_fd);
	if (pusher->rotation)
		pthread_join(pusher->thread, NULL);
	if (pusher->http)
		http_destroy(pusher->http);
	upload_close(&pusher->upload);
	fd_close(&pusher->stop_fd);
	free(pusher);
}
