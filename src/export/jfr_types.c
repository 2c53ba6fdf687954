/*
 * The JDK's types have their fields in its order, since async-profiler's converter reads those of samples
 * and constants by position. For the same reason, only collections and deoptimizations have added ones.
 */
#include "export/jfr_types.h"

// clang-format off
#define TIME { "startTime", JFR_LONG, "Start Time", JFR_TIME }
#define DURATION { "duration", JFR_LONG, "Duration", JFR_DURATION }
#define THREAD { "eventThread", JFR_THREAD, "Event Thread" }
#define STACK { "stackTrace", JFR_STACK_TRACE, "Stack Trace" }
#define STATE { "state", JFR_THREAD_STATE, "Thread State" }
#define PID { "pid", JFR_LONG, "Process Id" }
#define JVM "Java Virtual Machine"

static const char *const frame_types[] = {
	[JFR_INTERPRETED] = "Interpreted",
	[JFR_COMPILED] = "JIT compiled",
	[JFR_INLINED] = "Inlined",
	[JFR_NATIVE] = "Native",
	[JFR_UNKNOWN_FRAME] = "Unknown",
	[JFR_KERNEL] = "Kernel",
	NULL,
};

static const char *const thread_states[] = {
	[JFR_RUNNABLE] = "STATE_RUNNABLE",
	[JFR_SLEEPING] = "STATE_SLEEPING",
	NULL,
};

const struct jfr_type jfr_types[JFR_TYPE_COUNT] = {
	[JFR_SYMBOL] = { "jdk.types.Symbol", "Symbol", .is_simple = true, .fields = {
		{ "string", JFR_STRING, "String" },
	} },
	[JFR_PACKAGE] = { "jdk.types.Package", "Package", .fields = {
		{ "name", JFR_SYMBOL, "Name" },
	} },
	[JFR_CLASS_LOADER] = { "jdk.types.ClassLoader", "Class Loader", .fields = {
		{ "type", JFR_CLASS, "Type" },
		{ "name", JFR_SYMBOL, "Name" },
	} },
	[JFR_CLASS] = { "java.lang.Class", "Class", .fields = {
		{ "classLoader", JFR_CLASS_LOADER, "Class Loader" },
		{ "name", JFR_SYMBOL, "Name" },
		{ "package", JFR_PACKAGE, "Package" },
		{ "modifiers", JFR_INT, "Modifiers" },
	} },
	[JFR_METHOD] = { "jdk.types.Method", "Method", .fields = {
		{ "type", JFR_CLASS, "Type" },
		{ "name", JFR_SYMBOL, "Name" },
		{ "descriptor", JFR_SYMBOL, "Descriptor" },
		{ "modifiers", JFR_INT, "Modifiers" },
		{ "hidden", JFR_BOOLEAN, "Hidden" },
	} },
	[JFR_FRAME_TYPE] = { "jdk.types.FrameType", "Frame Type", .is_simple = true, .choices = frame_types,
			     .fields = {
		{ "description", JFR_STRING, "Description" },
	} },
	[JFR_STACK_FRAME] = { "jdk.types.StackFrame", "Stack Frame", .fields = {
		{ "method", JFR_METHOD, "Method" },
		{ "lineNumber", JFR_INT, "Line Number" },
		{ "bytecodeIndex", JFR_INT, "Bytecode Index" },
		{ "type", JFR_FRAME_TYPE, "Frame Type" },
	} },
	[JFR_STACK_TRACE] = { "jdk.types.StackTrace", "Stack Trace", .fields = {
		{ "truncated", JFR_BOOLEAN, "Truncated" },
		{ "frames", JFR_STACK_FRAME, "Frames", .is_array = true },
	} },
	[JFR_THREAD_GROUP] = { "jdk.types.ThreadGroup", "Thread Group", .fields = {
		{ "parent", JFR_THREAD_GROUP, "Parent" },
		{ "name", JFR_STRING, "Name" },
	} },
	[JFR_THREAD] = { "java.lang.Thread", "Thread", .fields = {
		{ "osName", JFR_STRING, "OS Name" },
		{ "osThreadId", JFR_LONG, "OS Thread Id" },
		{ "javaName", JFR_STRING, "Java Name" },
		{ "javaThreadId", JFR_LONG, "Java Thread Id" },
		{ "group", JFR_THREAD_GROUP, "Group" },
	} },
	[JFR_THREAD_STATE] = { "jdk.types.ThreadState", "Thread State", .is_simple = true,
			       .choices = thread_states, .fields = {
		{ "name", JFR_STRING, "Name" },
	} },

	[JFR_EXECUTION_SAMPLE] = { "jdk.ExecutionSample", "Method Profiling Sample", { JVM, "Profiling" }, {
		TIME, { "sampledThread", JFR_THREAD, "Thread" }, STACK, STATE,
	} },
	[JFR_ALLOCATION_SAMPLE] = { "jdk.ObjectAllocationSample", "Object Allocation Sample",
				    { "Java Application" }, {
		TIME, THREAD, STACK,
		{ "objectClass", JFR_CLASS, "Object Class" },
		{ "weight", JFR_LONG, "Sample Weight", JFR_BYTES },
	} },
	[JFR_MONITOR_ENTER] = { "jdk.JavaMonitorEnter", "Java Monitor Blocked", { "Java Application" }, {
		TIME, DURATION, THREAD, STACK,
		{ "monitorClass", JFR_CLASS, "Monitor Class" },
		{ "previousOwner", JFR_THREAD, "Holder" },
		{ "address", JFR_LONG, "Address", JFR_ADDRESS },
	} },
	[JFR_THREAD_PARK] = { "jdk.ThreadPark", "Java Thread Park", { "Java Application" }, {
		TIME, DURATION, THREAD, STACK,
		{ "parkedClass", JFR_CLASS, "Parked Class" },
		{ "timeout", JFR_LONG, "Timeout", JFR_DURATION },
		{ "until", JFR_LONG, "Until", JFR_EPOCH_MS },
		{ "address", JFR_LONG, "Address", JFR_ADDRESS },
	} },
	[JFR_COLLECTION] = { "jdk.GarbageCollection", "Garbage Collection", { JVM, "GC", "Collector" }, {
		TIME, DURATION, THREAD,
		{ "gcId", JFR_INT, "GC Id" },
		{ "name", JFR_STRING, "Name" },
		{ "cause", JFR_STRING, "Cause" },
		{ "sumOfPauses", JFR_LONG, "Sum of Pauses", JFR_DURATION },
		{ "longestPause", JFR_LONG, "Longest Pause", JFR_DURATION },
		PID,
	} },
	[JFR_COLLECTION_PAUSE] = { "jdk.GCPhasePause", "GC Phase Pause", { JVM, "GC", "Phases" }, {
		TIME, DURATION, THREAD,
		{ "gcId", JFR_INT, "GC Id" },
		{ "name", JFR_STRING, "Name" },
	} },
	[JFR_DEOPTIMIZATION] = { "jdk.Deoptimization", "Deoptimization", { JVM, "Compiler" }, {
		TIME, THREAD, STACK,
		{ "method", JFR_METHOD, "Method" },
		{ "lineNumber", JFR_INT, "Line Number" },
		{ "bci", JFR_INT, "Bytecode Index" },
		{ "reason", JFR_STRING, "Reason" },
		{ "action", JFR_STRING, "Action" },
		{ "count", JFR_LONG, "Count" },
	} },
	[JFR_ACTIVE_RECORDING] = { "jdk.ActiveRecording", "Recording", { "Flight Recorder" }, {
		TIME,
		{ "id", JFR_LONG, "Id" },
		{ "name", JFR_STRING, "Name" },
		{ "destination", JFR_STRING, "Destination" },
		{ "maxAge", JFR_LONG, "Max Age", JFR_DURATION_MS },
		{ "maxSize", JFR_LONG, "Max Size", JFR_BYTES },
		{ "recordingStart", JFR_LONG, "Recording Start", JFR_EPOCH_MS },
		{ "recordingDuration", JFR_LONG, "Recording Duration", JFR_DURATION_MS },
	} },
	[JFR_ACTIVE_SETTING] = { "jdk.ActiveSetting", "Recording Setting", { "Flight Recorder" }, {
		TIME,
		{ "id", JFR_LONG, "Event Id" },
		{ "name", JFR_STRING, "Name" },
		{ "value", JFR_STRING, "Value" },
	} },
	[JFR_OS_INFORMATION] = { "jdk.OSInformation", "OS Information", { "Operating System" }, {
		TIME, { "osVersion", JFR_STRING, "OS Version" },
	} },

	[JFR_WALL_TIME] = { "jitsight.WallTime", "Wall Time", { "jitsight" }, {
		TIME, DURATION, THREAD, STACK, STATE,
	} },
	[JFR_OFF_CPU] = { "jitsight.OffCpu", "Off-CPU Time", { "jitsight" }, {
		TIME, DURATION, THREAD, STACK,
		{ "wait", JFR_STRING, "Wait" },
	} },
	[JFR_COUNT] = { "jitsight.Count", "Counter or Probe", { "jitsight" }, {
		TIME, THREAD, STACK,
		{ "event", JFR_STRING, "Event" },
		{ "count", JFR_LONG, "Count" },
	} },
	[JFR_PARK_HOLDER] = { "jitsight.ParkHolder", "Holder of a Parked-On Lock", { "jitsight" }, {
		TIME, DURATION, THREAD, STACK,
		{ "parkedClass", JFR_CLASS, "Parked Class" },
		{ "holder", JFR_THREAD, "Holder" },
	} },
	[JFR_MARKER] = { "jitsight.Marker", "Marker", { "jitsight" }, {
		TIME, DURATION, THREAD, STACK,
		{ "kind", JFR_STRING, "Kind" },
		{ "labels", JFR_STRING, "Labels" },
		PID,
	} },
	[JFR_NOTE] = { "jitsight.Note", "Note", { "jitsight" }, {
		TIME,
		{ "warning", JFR_BOOLEAN, "Warning" },
		{ "text", JFR_STRING, "Text" },
	} },
};
// clang-format on
