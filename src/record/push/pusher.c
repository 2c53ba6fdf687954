#include "record/push/pusher.h"

#include <poll.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "record/push/credentials.h"

#define MAX_FIRST_PAUSE_NS NS_PER_S
#define MAX_PAUSE_NS (120 * NS_PER_S)
#define PARTING_NS (3 * NS_PER_S)
#define NEVER UINT64_MAX

enum { MAX_RETRY_AFTER_S = 3600, MAX_QUOTED_REPLY = 200 };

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
	unsigned server_errors; // For the recording in hand.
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

/* The body stays empty if there are no samples. */
static struct error *make_body(const struct push_options *options, const struct rotation_loan *loan,
			       struct buffer *body)
{
	if (loan->fd < 0)
		return error_from_errno(-loan->fd, "cannot read it");
	SCOPED(profile) profile = profile_create();
	TRY(profile_read(profile, loan->fd, loan->name));
	if (profile->runs.count > 1)
		return error_new(ERROR_BAD_INPUT, "it holds several recordings");
	return profile->samples.count ? options->protocol->encode(profile, &options->labels, body) : NULL;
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
	const char *text = buffer_text(&reply->body);
	int length = (int)MIN(strcspn(text, "\r\n"), MAX_QUOTED_REPLY);
	return error_new(ERROR_SYSTEM, "the server answered %ld%s%.*s%s", reply->status, length ? ": " : "",
			 length, text, remedy_for(reply->status));
}

/* A wrong URL or password is the operator's to mend, so only a refusal of the body itself is final. */
static bool is_final(struct pusher *pusher, long status)
{
	return status == HTTP_BAD_REQUEST || status == HTTP_CONFLICT || status == HTTP_TOO_LARGE ||
	       status == HTTP_UNPROCESSABLE ||
	       (status == HTTP_SERVER_ERROR && ++pusher->server_errors == MAX_SERVER_ERRORS);
}

static struct error *judge(struct pusher *pusher, struct http_reply *reply, bool *final_out)
{
	const struct protocol *protocol = pusher->options->protocol;
	if (reply->status / 100 == 2) {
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
static struct error *send_recording(struct pusher *pusher, const struct rotation_loan *loan, bool *final_out)
{
	AUTO_BUFFER body = { 0 };
	*final_out = true;
	TRY(make_body(pusher->options, loan, &body));
	if (!body.count)
		return NULL;

	AUTO_HTTP_HEADERS headers = { 0 };
	struct http_reply reply = { 0 };
	*final_out = false;
	struct error *err = make_headers(pusher->options, &headers)
				    ?: http_post(pusher->http, &headers, &body, &reply) ?: judge(pusher, &reply, final_out);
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

/* @return Whether the recording has left the spool. */
static bool try_to_send(struct pusher *pusher, struct rotation_loan *loan)
{
	bool final;
	SCOPED(error) err = send_recording(pusher, loan, &final);
	if (final) {
		pusher->server_errors = 0;
		rotation_return(pusher->rotation, loan, err ? LOAN_DROPPED : LOAN_SENT,
				err ? err->message : NULL);
		return true;
	}

	rotation_return(pusher->rotation, loan, LOAN_RETRY, NULL);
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
		uint64_t ready_ns = MAX(pusher->retry_at_ns, pusher->barred_until_ns);
		if (clock_now_ns() < ready_ns)
			wait_until(pusher, ready_ns, -1);
		else if (rotation_lend(pusher->rotation, &loan))
			try_to_send(pusher, &loan);
		else
			wait_until(pusher, NEVER, news_fd);
	}

	while (clock_now_ns() < pusher->deadline_ns && clock_now_ns() >= pusher->barred_until_ns &&
	       rotation_lend(pusher->rotation, &loan) && try_to_send(pusher, &loan)) {
	}
	return NULL;
}

struct error *pusher_create(const struct push_options *options, struct pusher **pusher_out)
{
	SCOPED(pusher) pusher = NEW(struct pusher);
	pusher->options = options;
	pusher->stop_fd = wakeup_create();
	pusher->deadline_ns = NEVER;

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
	fd_close(&pusher->stop_fd);
	free(pusher);
}
