#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static void put_string(FILE *out, const char *text)
{
	fputc('"', out);
	while (*text) {
		uint32_t point = 0xfffd;
		size_t length = utf8_decode(text, &point);
		if (point == '"' || point == '\\')
			fprintf(out, "\\%c", (int)point);
		else if (!length || point < 0x20 || point == '<' || (point >= 0x7f && point < 0xa0))
			fprintf(out, "\\u%04x", point);
		else
			fwrite_unlocked(text, 1, length, out);
		text += length ?: 1;
	}
	fputc('"', out);
}

static FILE *begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		fputc(',', json->out);
	if (key) {
		put_string(json->out, key);
		fputc(':', json->out);
	}
	json->needs_comma = true;
	return json->out;
}

void json_begin_object(struct json *json, const char *key)
{
	fputc('{', begin_value(json, key));
	json->needs_comma = false;
}

void json_begin_array(struct json *json, const char *key)
{
	fputc('[', begin_value(json, key));
	json->needs_comma = false;
}

void json_end_object(struct json *json)
{
	fputc('}', json->out);
	json->needs_comma = true;
}

void json_end_array(struct json *json)
{
	fputc(']', json->out);
	json->needs_comma = true;
}

void json_string(struct json *json, const char *key, const char *value)
{
	put_string(begin_value(json, key), value);
}

void json_string_or_null(struct json *json, const char *key, const char *value)
{
	if (value)
		json_string(json, key, value);
	else
		json_null(json, key);
}

void json_int(struct json *json, const char *key, int64_t value)
{
	fprintf(begin_value(json, key), "%" PRId64, value);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	fprintf(begin_value(json, key), "%" PRIu64, value);
}

void json_double(struct json *json, const char *key, double value)
{
	if (isfinite(value))
		fprintf(begin_value(json, key), "%.15g", value);
	else
		json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool value)
{
	fputs(value ? "true" : "false", begin_value(json, key));
}

void json_null(struct json *json, const char *key)
{
	fputs("null", begin_value(json, key));
}
