// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/vec.h"

#include <stdint.h>
#include <string.h>

void *op_vec_grow(void *at, size_t *len, size_t *cap, size_t size, size_t count)
{
	char *items;

	if (count > SIZE_MAX / 4 - *len)
		return NULL;
	memcpy(&items, at, sizeof(items));
	if (!items || *len + count > *cap) {
		size_t wanted = *cap + *cap / 2 + 8;

		if (wanted < *len + count)
			wanted = *len + count;
		items = reallocarray(items, wanted, size);
		if (!items)
			return NULL;
		memcpy(at, &items, sizeof(items));
		*cap = wanted;
	}
	items += *len * size;
	*len += count;
	return memset(items, 0, count * size);
}
