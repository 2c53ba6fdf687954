/* A library whose hot function is named when it is built: -DNAME=... */
#include "spin.h"

#ifndef NAME
#define NAME hot
#endif

__attribute__((noipa)) void NAME(void)
{
	SPIN(1000000);
}

void plugin(void)
{
	for (;;)
		NAME();
}
