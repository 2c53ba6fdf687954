/* The agent that jitsight carries, as a file that a JVM can load. */
#pragma once

#include "runtime/vm/hotspot/recompile/attach.h"

/** False in a build without the headers of a JDK. */
bool hotspot_agent_is_built(void);

/** Puts the agent where the JVM can load it, has it do so with @p options, and removes it again. */
struct error *hotspot_agent_run(const struct hotspot_attach *attach, const char *options);
