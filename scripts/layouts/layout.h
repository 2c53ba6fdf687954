/* For the programs that scripts/layout compiles against a runtime's headers. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define ROW(name, value) printf("%s %lld\n", #name, (long long)(value))

/* For a cell that is not a number, such as NONE or ASK(3). */
#define ROW_TEXT(name, format, ...) printf("%s " format "\n", #name, ##__VA_ARGS__)
