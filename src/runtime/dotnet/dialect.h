/* The names that .NET writes. A method reads Space.Class.Method, as in C#. */
#pragma once

#include "runtime/dialect.h"

dialect_fn dotnet_dialect;
