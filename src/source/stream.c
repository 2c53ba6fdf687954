#include "source/stream.h"

static const struct {
	const char *name, *unit;
} kinds[] = {
	[STREAM_CPU] = { "cpu", "nanoseconds" },	 [STREAM_WALL] = { "wall", "nanoseconds" },
	[STREAM_OFF_CPU] = { "off-cpu", "nanoseconds" }, [STREAM_ALLOCATION] = { "alloc", "bytes" },
	[STREAM_LOCK] = { "lock", "nanoseconds" },	 [STREAM_COUNT] = { "count", "count" },
};

const char *stream_kind_name(enum stream_kind kind)
{
	return kinds[kind].name;
}

const char *stream_kind_unit(enum stream_kind kind)
{
	return kinds[kind].unit;
}
