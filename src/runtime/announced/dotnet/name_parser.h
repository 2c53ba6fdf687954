/* The names that .NET writes. A method reads Space.Class.Method, as in C#. */
#pragma once

#include "runtime/common/name_parser.h"

name_parser_fn dotnet_parse_name;
