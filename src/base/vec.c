#include "base/vec.h"

void *vec_grow_(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = MAX(needed, *capacity + *capacity / 2 + 2);
	return xreallocarray(items, *capacity, item_size);
}
