#pragma once

#include "runtime/common/name_parser.h"

/** For the names in JavaScriptCore's jitdump, such as "JSC-DFG: parse#CsxkjW". */
struct parsed_name bun_parse_name(char *text, const char *file);
