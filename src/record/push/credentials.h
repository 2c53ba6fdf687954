/*
 * What a server wants to see before it takes a profile. Each line of the text is a bearer token, a
 * USER:PASSWORD, or a header such as "X-Scope-OrgID: team". No message ever quotes it.
 */
#pragma once

#include "base/error.h"
#include "record/push/http.h"

/** Adds the headers that @p text stands for. @p source says where it is from, for messages. */
struct error *credentials_parse(const char *text, const char *source, struct http_headers *headers);
struct error *credentials_read(const char *path, struct http_headers *headers);
