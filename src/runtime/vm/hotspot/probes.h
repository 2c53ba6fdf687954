/* When a JVM's probes are armed, and on which of its threads. Each kind of thread has four of its own. */
#pragma once

#include "runtime/probe.h"
#include "runtime/vm/hotspot/hotspot.h"

/** Has each part of the reader arm its probes, once the JVM has made the threads that they are for. */
void hotspot_probes_poll(struct hotspot *jvm);

/** Arms a probe in libjvm, as target_arm_probe does. */
bool hotspot_arm_probe(struct hotspot *jvm, const struct probe *probe, const struct frame_reader *reader);

/* For a probe's is_for. Any thread that may come to run Java, or to start one that does, is a Java thread. */
bool hotspot_is_java_thread(struct runtime *runtime, pid_t tid);
bool hotspot_is_compiler_thread(struct runtime *runtime, pid_t tid);
