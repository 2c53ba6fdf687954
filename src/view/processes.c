#include "view/processes.h"

#include "profile/programs.h"
#include "view/report.h"

void processes_report(const struct tally *tally, size_t limit, struct page *page)
{
	AUTO_PROGRAMS programs = programs_of(tally->profile, &tally->measure);
	size_t shown = limited(programs.count, limit);
	page_line(page, STYLE_TITLE, "%8s %9s %6s  process", "share", measure_title(&tally->measure), "pids");
	for (const struct program *program = programs.items; program < programs.items + shown; program++) {
		page_share(page, program->value, tally->measure.total, true);
		page_put(page, STYLE_PLAIN, " %9s %6zu  %s",
			 measure_format(&tally->measure, program->value).text, program->pid_count,
			 program->name);
		if (*program->container)
			page_put(page, STYLE_FAINT, "  in %.*s", container_short_length(program->container),
				 program->container);
		page_end_line(page);
	}
	if (shown < programs.count)
		page_line(page, STYLE_FAINT, "%27sand %zu more", "", programs.count - shown);
}

void processes_report_json(const struct tally *tally, size_t limit, struct json *json)
{
	AUTO_PROGRAMS programs = programs_of(tally->profile, &tally->measure);
	json_begin_array(json, "processes");
	for (size_t i = 0; i < limited(programs.count, limit); i++) {
		json_begin_object(json, NULL);
		json_string(json, "name", programs.items[i].name);
		json_string(json, "container", programs.items[i].container);
		json_uint(json, "pids", programs.items[i].pid_count);
		json_uint(json, "total", programs.items[i].value);
		json_end_object(json);
	}
	json_end_array(json);
}
