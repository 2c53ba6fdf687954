/*
 * Why a program is slow: the model behind explain, and behind the viewer's findings.
 *
 * Markers only state facts. The samples decide whether one matters, by giving it a cost: the time that a fix
 * might save. docs/explain.md says how each kind is judged.
 */
#pragma once

#include "profile/profile.h"

/* The other kinds are those of markers. */
#define FINDING_ALLOC "alloc"
#define FINDING_LOCK "lock"

enum { FINDING_MAX_PLACES = 4 };

/* A line that bears on a finding. */
struct finding_place {
	struct profile_frame frame;
	char *text; // How: "60% of the bytes, mostly byte[]".
};

struct finding {
	const char *kind;
	struct profile_frame frame; // What to look at. The function may be PROFILE_NONE.
	double share; // Of the working time, from 0 to 1.
	const char *reason; // In the runtime's words, or a class; may be "".
	const char *summary, *advice;
	VEC(char *) evidence; // Sentences.
	VEC(struct finding_place) places; // The first is at the frame, if that has a function.
};

struct findings {
	VEC(struct finding) list; // The largest share comes first.
	VEC(const char *)
	notes; // What is worth knowing but no fault of the program, and what would tell more.
	VEC(const char *) missing_events; // Those that the notes ask for.
	double cpu_ns, lock_ns; // Their sum is the working time.
	struct intern_table strings;
};

/** @p profile may hold several events, and must outlive the result. */
struct findings *findings_create(const struct profile *profile);
void findings_destroy(struct findings *findings);
DEFINE_SCOPED(findings);
