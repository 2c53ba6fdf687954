#include "record/push/protocol.h"

#include "base/json.h"
#include "base/text.h"
#include "export/otlp.h"
#include "format/base64.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "record/push/series.h"

/* Field numbers of Pyroscope's push.proto and types.proto. */
enum { PUSH_SERIES = 1 };
enum { SERIES_LABELS = 1, SERIES_SAMPLES };
enum { LABEL_NAME = 1, LABEL_VALUE };
enum { SAMPLE_RAW_PROFILE = 1 };

/* Of OpenTelemetry's profiles_service.proto, with their wire types. */
enum { RESPONSE_PARTIAL_SUCCESS = 1 << 3 | 2 };
enum { PARTIAL_REJECTED_PROFILES = 1 << 3, PARTIAL_ERROR_MESSAGE = 2 << 3 | 2 };

static struct error *encode_pyroscope(struct profile *profile, const struct labels *labels,
				      struct buffer *body)
{
	AUTO_SERIES_LIST list = { 0 };
	TRY(series_split(profile, labels, &list));
	vec_for_each(series, &list) {
		size_t mark = protobuf_begin(body, PUSH_SERIES);
		vec_for_each(label, &series->labels) {
			size_t pair = protobuf_begin(body, SERIES_LABELS);
			protobuf_string(body, LABEL_NAME, label->name);
			protobuf_string(body, LABEL_VALUE, label->value);
			protobuf_end(body, pair);
		}
		vec_for_each(pprof, &series->pprofs) {
			size_t sample = protobuf_begin(body, SERIES_SAMPLES);
			protobuf_bytes(body, SAMPLE_RAW_PROFILE, pprof->items, pprof->count);
			protobuf_end(body, sample);
		}
		protobuf_end(body, mark);
	}
	return NULL;
}

static void put_parca_label(struct json *json, const struct label *label)
{
	json_begin_object(json, NULL);
	json_string(json, "name", label->name);
	json_string(json, "value", label->value);
	json_end_object(json);
}

static void put_parca_sample(struct json *json, const struct buffer *pprof)
{
	AUTO_FREE char *encoded = base64_encode(pprof->items, pprof->count);
	json_begin_object(json, NULL);
	json_string(json, "rawProfile", encoded);
	json_end_object(json);
}

static void put_parca_series(struct json *json, const struct series *series)
{
	json_begin_object(json, NULL);
	json_begin_object(json, "labels");
	JSON_ARRAY(json, "labels", label, &series->labels, put_parca_label(json, label));
	json_end_object(json);
	JSON_ARRAY(json, "samples", pprof, &series->pprofs, put_parca_sample(json, pprof));
	json_end_object(json);
}

static struct error *encode_parca(struct profile *profile, const struct labels *labels, struct buffer *body)
{
	AUTO_SERIES_LIST list = { 0 };
	TRY(series_split(profile, labels, &list));

	AUTO_FREE char *text = NULL;
	size_t size = 0;
	struct json json = { open_memstream(&text, &size) };
	if (!json.out)
		return error_new(ERROR_SYSTEM, "out of memory");
	json_begin_object(&json, NULL);
	JSON_ARRAY(&json, "series", series, &list, put_parca_series(&json, series));
	json_bool(&json, "normalized", true);
	json_end_object(&json);
	if (fclose(json.out) != 0)
		return error_new(ERROR_SYSTEM, "out of memory");
	buffer_put(body, text, size);
	return NULL;
}

static struct error *encode_otlp(struct profile *profile, const struct labels *labels, struct buffer *body)
{
	AUTO_BUFFER message = { 0 };
	otlp_encode(profile, labels, &message);
	return gzip_compress(&message, body);
}

static char *find_otlp_rejection(struct cursor reply)
{
	if (cursor_varint(&reply) != RESPONSE_PARTIAL_SUCCESS)
		return NULL;
	cursor_varint(&reply);
	if (cursor_varint(&reply) != PARTIAL_REJECTED_PROFILES || !cursor_varint(&reply))
		return NULL;
	uint64_t length = cursor_varint(&reply) == PARTIAL_ERROR_MESSAGE ? cursor_varint(&reply) : 0;
	return xstrndup((const char *)reply.next, MIN(length, reply.left));
}

static const struct protocol protocols[] = {
	{ "pyroscope", "/push.v1.PusherService/Push", "application/proto", NULL, encode_pyroscope },
	{ "parca", "/api/profiles/writeraw", "application/json", NULL, encode_parca },
	{ "otlp", "/v1development/profiles", "application/x-protobuf", "gzip", encode_otlp,
	  find_otlp_rejection },
};

const struct protocol *protocol_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
		if (strcmp(protocols[i].name, name) == 0)
			return &protocols[i];
	}
	return NULL;
}

const struct protocol *protocol_by_route(const char *url)
{
	AUTO_FREE char *path = xstrndup(url, strcspn(url, "?#"));
	for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
		if (text_ends_with(path, protocols[i].route))
			return &protocols[i];
	}
	return NULL;
}

char *protocol_url(const struct protocol *protocol, const char *url)
{
	if (protocol_by_route(url) == protocol)
		return xstrdup(url);
	int length = (int)strcspn(url, "?#");
	return xasprintf("%.*s%s%s", length - (length && url[length - 1] == '/'), url, protocol->route,
			 url + length);
}
