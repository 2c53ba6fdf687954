#include "record/push/protocol.h"

#include "base/json.h"
#include "base/text.h"
#include "export/otlp.h"
#include "format/base64.h"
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

static void wrap_for_pyroscope(const struct labels *labels, const struct buffer *pprof, struct buffer *out)
{
	size_t series = protobuf_begin(out, PUSH_SERIES);
	vec_for_each(label, labels) {
		size_t pair = protobuf_begin(out, SERIES_LABELS);
		protobuf_string(out, LABEL_NAME, label->name);
		protobuf_string(out, LABEL_VALUE, label->value);
		protobuf_end(out, pair);
	}
	size_t sample = protobuf_begin(out, SERIES_SAMPLES);
	protobuf_bytes(out, SAMPLE_RAW_PROFILE, pprof->items, pprof->count);
	protobuf_end(out, sample);
	protobuf_end(out, series);
}

static struct error *slice_for_pyroscope(const struct profile *profile, const struct labels *labels,
					 struct slices *slices)
{
	return series_add_slices(
		profile, labels,
		&(struct series_format){ true, wrap_for_pyroscope, .subtracts_allocation = true }, slices);
}

static void put_parca_label(struct json *json, const struct label *label)
{
	json_begin_object(json, NULL);
	json_string(json, "name", label->name);
	json_string(json, "value", label->value);
	json_end_object(json);
}

static void wrap_for_parca(const struct labels *labels, const struct buffer *pprof, struct buffer *out)
{
	AUTO_FREE char *text = NULL, *encoded = base64_encode(pprof->items, pprof->count);
	size_t size = 0;
	struct json json = { open_memstream(&text, &size) };
	if (!json.out)
		abort(); // Only a lack of memory can fail it.
	json_begin_object(&json, NULL);
	json_begin_object(&json, "labels");
	JSON_ARRAY(&json, "labels", label, labels, put_parca_label(&json, label));
	json_end_object(&json);
	json_begin_array(&json, "samples");
	json_begin_object(&json, NULL);
	json_string(&json, "rawProfile", encoded);
	json_end_object(&json);
	json_end_array(&json);
	json_end_object(&json);
	fclose(json.out);
	buffer_put(out, text, size);
}

static struct error *slice_for_parca(const struct profile *profile, const struct labels *labels,
				     struct slices *slices)
{
	return series_add_slices(profile, labels, &(struct series_format){ false, wrap_for_parca }, slices);
}

/* Pyroscope charges for the pprof that it makes of it, where each sample spells out its stack. */
static size_t encode_otlp(const struct profile *profile, const void *labels, struct buffer *message)
{
	enum { COST_OF_FRAME = 2, COST_OF_LABELS = 8 };

	otlp_encode(profile, labels, message);
	size_t cost = message->count;
	samples_for_each(sample, &profile->samples) {
		cost += COST_OF_LABELS;
		for (uint32_t at = sample->stack; at != PROFILE_NONE;
		     at = profile_stack_at(profile, at).caller)
			cost += COST_OF_FRAME;
	}
	return cost;
}

static struct error *slice_for_otlp(const struct profile *profile, const struct labels *labels,
				    struct slices *slices)
{
	AUTO_VEC(struct profile_sample) samples = { 0 };
	samples_for_each(sample, &profile->samples)
		vec_push(&samples, *sample);
	return slices_add(slices, profile, samples.items, samples.count,
			  (struct slice_encoder){ encode_otlp, labels });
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
	{ "pyroscope", "/push.v1.PusherService/Push", "application/proto", NULL, slice_for_pyroscope, "", "",
	  "" },
	{ "parca", "/api/profiles/writeraw", "application/json", NULL, slice_for_parca, "{\"series\":[", ",",
	  "],\"normalized\":true}" },
	{ "otlp", "/v1development/profiles", "application/x-protobuf", "gzip", slice_for_otlp, "", NULL, "",
	  .forbids_most_retries = true, find_otlp_rejection },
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
