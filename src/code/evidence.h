/* What a frame in generated code owes its name to. */
#pragma once

enum evidence {
	EVIDENCE_NONE, // There is no generated frame, or nothing is known about it.
	EVIDENCE_RUNTIME, // Read from the runtime's own structures.
	EVIDENCE_TIME, // One announcement fits the time: the producer's word.
	EVIDENCE_FIRST_OWNER, // Announced later, at an address that had no owner.
	EVIDENCE_WITNESS, // The bytes copied with the sample match.
	EVIDENCE_LATER_BYTES, // The bytes read soon after the sample still matched.
	EVIDENCE_DISCOVERED, // Nobody named it; it goes by its bytes.
	EVIDENCE_AMBIGUOUS,
	EVIDENCE_COUNT,
};

/** A key for JSON, such as "first_owner". */
const char *evidence_name(enum evidence evidence);
