/* The names that .NET writes. A method reads Space.Class.Method, as in C#. */
#pragma once

#include "runtime/common/name_parser.h"

dialect_fn dotnet_dialect;
