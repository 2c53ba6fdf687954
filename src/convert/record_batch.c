#include "convert/record_batch.h"

void findings_add(struct findings *findings, const struct finding *finding)
{
	vec_push(&findings->list, *finding);
	if (finding->text)
		vec_last(&findings->list)->text = xstrdup(finding->text);
	if (finding->kind == FINDING_PROCESS && finding->task.container)
		vec_last(&findings->list)->task.container = xstrdup(finding->task.container);
	if (finding->kind == FINDING_CLAIM && finding->claim.code)
		code_hold(finding->claim.code);
	if (finding->kind == FINDING_CALL)
		code_hold(finding->call.caller);
	if (finding->kind == FINDING_CALL && finding->call.image)
		image_hold(finding->call.image);
}

size_t findings_size(const struct findings *findings)
{
	return findings->list.count * sizeof(struct finding) + findings->frames.count * sizeof(struct frame);
}

void findings_destroy(struct findings *findings)
{
	vec_for_each(finding, &findings->list) {
		free(finding->text);
		if (finding->kind == FINDING_PROCESS)
			free(finding->task.container);
		if (finding->kind == FINDING_CLAIM)
			code_drop(finding->claim.code);
		if (finding->kind == FINDING_CALL) {
			code_drop(finding->call.caller);
			image_drop(finding->call.image);
		}
	}
	vec_free(&findings->list);
	frames_truncate(&findings->frames, 0);
	vec_free(&findings->frames);
	free(findings);
}
