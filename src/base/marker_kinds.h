/* The kinds of marker, and the labels of markers and samples. docs/dev/format.md says which has which. */
#pragma once

#define MARKER_GC "gc"
#define MARKER_SAFEPOINT "safepoint"
#define MARKER_DEOPT "deopt"
#define MARKER_NOT_INLINED "not-inlined"
#define MARKER_NOT_COMPILED "not-compiled"
#define MARKER_MEGAMORPHIC "megamorphic"
#define MARKER_CODE_CACHE "code-cache"

/* Spans a process's warm-up under --recompile. Readers leave out its samples. */
#define MARKER_RECOMPILE "recompile"

#define LABEL_REASON "reason"
#define LABEL_COUNT "count" // How many such things a marker stands for, if not one.
#define LABEL_COLLECTOR "collector"
#define LABEL_COMPILER "compiler"
#define LABEL_ACTION "action"
#define LABEL_SIZE "size"
#define LABEL_LIMIT "limit"
#define LABEL_PROPERTY "property" // Or the method that a call names.
#define LABEL_HEAP "heap"

#define LABEL_CLASS "class"
#define LABEL_LOCK "lock"
#define LABEL_HOLDER "holder"
#define LABEL_WAIT "wait"

/* The values of LABEL_WAIT. */
#define WAIT_IS_BLOCKED "blocked"
#define WAIT_IS_QUEUEING "queueing"
