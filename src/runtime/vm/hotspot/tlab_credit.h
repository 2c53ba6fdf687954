/*
 * Who is credited with the bytes in a thread's TLAB, which are allocated unseen.
 *
 * The first object that does not fit is a fair sample of them, since each byte is as likely to cross the end.
 * But if much room is left, the JVM puts that object outside and keeps the TLAB until smaller ones have
 * filled it. To credit the object that takes the next TLAB would thus give the bytes of large objects to
 * small ones.
 *
 * Each function gives the bytes that a hit stands for. Its @p calls is above 1 while its probe backs off,
 * which the two probes do apart.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is that of a new thread. */
struct tlab_credit {
	bool had_tlab; // Before the probes were armed.
	double bytes; // Of its TLAB, that nobody has been credited with.
	double calls; // Of the hit that took that TLAB.
	double advance; // Credited already, out of TLABs whose end was not seen.
};

double tlab_credit_new_tlab(struct tlab_credit *credit, uint64_t object_size, uint64_t tlab_size,
			    double calls);
double tlab_credit_outside(struct tlab_credit *credit, uint64_t object_size, double calls);
