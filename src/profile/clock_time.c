#include "profile/clock_time.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

static const char *parse_fraction(const char *text, uint64_t *ns_out)
{
	if ((*text != '.' && *text != ',') || !isdigit((uint8_t)text[1]))
		return text;
	for (uint64_t unit = NS_PER_S / 10; isdigit((uint8_t) * ++text); unit /= 10)
		*ns_out += (uint64_t)(*text - '0') * unit;
	return text;
}

/* timegm would make 30 February a day in March. */
static bool is_real_day(const struct tm *parts)
{
	struct tm day = { .tm_year = parts->tm_year, .tm_mon = parts->tm_mon, .tm_mday = parts->tm_mday };
	return timegm(&day) != -1 && day.tm_mday == parts->tm_mday;
}

bool clock_time_parse(const char *text, struct clock_time *time_out)
{
	static const char *const formats[] = { "%F %T", "%FT%T", "%F %R", "%FT%R", "%T", "%R" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct clock_time time = { .is_set = true, .has_date = formats[i][1] == 'F' };
		const char *rest = strptime(text, formats[i], &time.parts);
		if (rest && strstr(formats[i], "%T"))
			rest = parse_fraction(rest, &time.fraction_ns);
		time.has_zone = rest && *rest;
		if (time.has_zone)
			rest = strcmp(rest, " UTC") == 0 ? "" : strptime(rest, "%z", &time.parts);
		if (rest && !*rest && (!time.has_date || is_real_day(&time.parts))) {
			*time_out = time;
			return true;
		}
	}
	return false;
}

static uint64_t on_day(const struct clock_time *time, const struct tm *day, int days_later)
{
	struct tm parts = time->parts;
	parts.tm_year = day->tm_year;
	parts.tm_mon = day->tm_mon;
	parts.tm_mday = day->tm_mday + days_later;
	parts.tm_isdst = -1;
	time_t seconds = time->has_zone ? timegm(&parts) - time->parts.tm_gmtoff : mktime(&parts);
	return MIN((uint64_t)MAX(seconds, 0), INT64_MAX / NS_PER_S) * NS_PER_S + time->fraction_ns;
}

uint64_t clock_time_near(const struct clock_time *time, uint64_t start_ns, uint64_t end_ns)
{
	if (time->has_date)
		return on_day(time, &time->parts, 0);
	struct tm first_day = { 0 };
	gmtime_r(&(time_t){ (time_t)(start_ns / NS_PER_S) }, &first_day);
	uint64_t best_ns = 0, best_distance = UINT64_MAX;
	for (int days_later = -1; days_later <= 2; days_later++) {
		uint64_t wall_ns = on_day(time, &first_day, days_later);
		uint64_t distance = MAX(time_before(start_ns, wall_ns), time_before(wall_ns, end_ns));
		if (distance < best_distance) {
			best_ns = wall_ns;
			best_distance = distance;
		}
	}
	return best_ns;
}

struct clock_text clock_time_format(uint64_t wall_ns)
{
	struct clock_text formatted = { "" };
	struct tm parts;
	if (localtime_r(&(time_t){ (time_t)(wall_ns / NS_PER_S) }, &parts))
		strftime(formatted.text, sizeof(formatted.text), "%FT%T%z", &parts);
	return formatted;
}
