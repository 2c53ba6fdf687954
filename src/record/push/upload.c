#include "record/push/upload.h"

#include <sys/xattr.h>

#include "base/hash.h"
#include "profile/events.h"
#include "profile/filter.h"

/* Where a file system has no such attributes, the next run begins the recording again. */
#define PROGRESS_ATTRIBUTE "user.jitsight.pushed"

struct progress {
	uint64_t slicing; // Another store or version may cut the recording in other places.
	uint64_t settled;
};

static uint64_t hash_slicing(const struct upload *upload)
{
	uint64_t hash = hash_bytes(upload->protocol->name, strlen(upload->protocol->name), 0);
	vec_for_each(slice, &upload->slices)
		hash = hash_bytes(&slice->cost, sizeof(slice->cost), hash);
	return hash;
}

struct error *upload_open(struct upload *upload, const struct rotation_loan *loan,
			  const struct labels *labels)
{
	if (upload->name && strcmp(upload->name, loan->name) == 0)
		return NULL;
	upload_close(upload);
	if (loan->fd < 0)
		return error_from_errno(-loan->fd, "cannot read it");
	SCOPED(profile) profile = profile_create();
	TRY(profile_read(profile, loan->fd, loan->name));
	if (profile->runs.count > 1)
		return error_new(ERROR_BAD_INPUT, "it holds several recordings");
	filter_drop_warm_up(profile);
	AUTO_EVENTS events = events_of(profile);
	vec_for_each(event, &events) {
		AUTO_EVENT_VIEW view = event_view_of(profile, event);
		if (event->samples)
			TRY(upload->protocol->slice(&view.profile, labels, &upload->slices));
	}
	upload->name = xstrdup(loan->name);

	struct progress progress;
	if (fgetxattr(loan->fd, PROGRESS_ATTRIBUTE, &progress, sizeof(progress)) == sizeof(progress) &&
	    progress.slicing == hash_slicing(upload))
		upload->settled = MIN(progress.settled, upload->slices.count);
	return NULL;
}

struct request upload_next_request(const struct upload *upload, size_t max_cost)
{
	const struct protocol *protocol = upload->protocol;
	struct request request = { 0 };
	for (size_t i = upload->settled; i < upload->slices.count; i++) {
		const struct slice *slice = &upload->slices.items[i];
		if (request.slice_count && (!protocol->separator || request.cost + slice->cost > max_cost))
			break;
		buffer_puts(&request.body, request.slice_count++ ? protocol->separator : protocol->prefix);
		buffer_put(&request.body, slice->bytes.items, slice->bytes.count);
		request.cost += slice->cost;
	}
	buffer_puts(&request.body, protocol->suffix);
	return request;
}

void upload_settle(struct upload *upload, const struct rotation_loan *loan, const struct request *request,
		   struct error *refusal)
{
	upload->settled += request->slice_count;
	upload->refusal = error_first(upload->refusal, refusal);
	if (upload_is_done(upload))
		fremovexattr(loan->fd, PROGRESS_ATTRIBUTE);
	else
		fsetxattr(loan->fd, PROGRESS_ATTRIBUTE,
			  &(struct progress){ hash_slicing(upload), upload->settled },
			  sizeof(struct progress), 0);
}

void upload_close(struct upload *upload)
{
	free(upload->name);
	slices_deinit(&upload->slices);
	error_destroy(upload->refusal);
	*upload = (struct upload){ upload->protocol };
}
