#include "code/evidence.h"

const char *evidence_name(enum evidence evidence)
{
	static const char *const names[EVIDENCE_COUNT] = {
		[EVIDENCE_NONE] = "none",
		[EVIDENCE_RUNTIME] = "runtime",
		[EVIDENCE_TIME] = "time",
		[EVIDENCE_FIRST_OWNER] = "first_owner",
		[EVIDENCE_WITNESS] = "witness",
		[EVIDENCE_LATER_BYTES] = "later_bytes",
		[EVIDENCE_DISCOVERED] = "discovered",
		[EVIDENCE_AMBIGUOUS] = "ambiguous",
	};
	return names[evidence];
}
