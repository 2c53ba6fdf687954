#include "runtime/vm/hotspot/tlab_credit.h"

#include "base/macros.h"

/* It keeps the total true if the TLABs that an advance was for never come. */
enum { MAX_TLABS_IN_ADVANCE = 64 };

double tlab_credit_new_tlab(struct tlab_credit *credit, uint64_t object_size, uint64_t tlab_size,
			    double calls)
{
	double rest = (double)(tlab_size - MIN(tlab_size, object_size));
	double due = credit->bytes * credit->calls;

	// A TLAB that was taken unseen was about as large. A thread's very first one may never be used up.
	if (credit->calls == 0 && (credit->had_tlab || calls > 1))
		due = rest * calls;
	double settled = MIN(due, credit->advance);
	*credit = (struct tlab_credit){ .bytes = rest, calls, credit->advance - settled };
	return (double)object_size * calls + due - settled;
}

double tlab_credit_outside(struct tlab_credit *credit, uint64_t object_size, double calls)
{
	double size = (double)object_size;
	if (size >= credit->bytes)
		return size * calls;

	// On average half its size was left. Of objects nearly as large as the room, fewer still were inside.
	double taken = (credit->bytes - size) * (1 + size / credit->bytes / 2);
	credit->bytes -= taken;
	taken *= credit->calls;
	double advance = MIN(taken * (calls - 1), MAX(taken * MAX_TLABS_IN_ADVANCE - credit->advance, 0));
	credit->advance += advance;
	return size * calls + taken + advance;
}
