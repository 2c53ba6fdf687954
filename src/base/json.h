/* Writes compact JSON as it goes. Strings come out as valid UTF-8 that is also safe inside an HTML script. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
	FILE *out;
	bool needs_comma;
};

/* Each takes the member's key, or NULL in an array and at the top. */
void json_begin_object(struct json *json, const char *key);
void json_begin_array(struct json *json, const char *key);
void json_string(struct json *json, const char *key, const char *value);
void json_string_or_null(struct json *json, const char *key, const char *value);
void json_int(struct json *json, const char *key, int64_t value);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_double(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

void json_end_object(struct json *json);
void json_end_array(struct json *json);

/* An array, in which the last argument writes an element for each @p item of @p vec. See vec_for_each. */
#define JSON_ARRAY(json, key, item, vec, ...) \
	do { \
		json_begin_array(json, key); \
		vec_for_each(item, vec) \
			__VA_ARGS__; \
		json_end_array(json); \
	} while (0)
