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

size_t op_count_items_up_to(const void *items, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}
