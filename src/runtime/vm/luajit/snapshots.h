/* Turns the snapshots of a trace into its sites and spans. */
#pragma once

#include "runtime/vm/luajit/traces.h"

/** @param head A copy of the GCtrace. @param trace Has its bytes. @return False if they make no sense. */
bool lua_read_snapshots(const struct lua_trace_query *query, const uint8_t *head, struct lua_trace *trace);
