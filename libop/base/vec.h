// SPDX-License-Identifier: GPL-2.0-or-later
/* A growable array. A zeroed one is empty. Growth moves the elements. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define OP_VEC(type)                                                                               \
	struct {                                                                                   \
		type *at;                                                                          \
		size_t len, cap;                                                                   \
	}

void *op_vec_grow(void *at, size_t *len, size_t *cap, size_t size, size_t count);

/* Appends `count` zeroed elements and returns the first, or NULL without memory. */
#define op_vec_extend(vec, count)                                                                  \
	((__typeof__((vec)->at))op_vec_grow(&(vec)->at, &(vec)->len, &(vec)->cap,                  \
					    sizeof(*(vec)->at), count))

#define op_vec_add(vec) op_vec_extend(vec, 1)

/* Appends a value; yields 0, or -1 without memory. */
#define op_vec_push(vec, value) (op_vec_add(vec) ? ((vec)->at[(vec)->len - 1] = (value), 0) : -1)

#define op_vec_free(vec) (free((vec)->at), (vec)->at = NULL, (vec)->len = (vec)->cap = 0)

#define op_vec_sort(vec, compare)                                                                  \
	((vec)->len > 1 ? qsort((vec)->at, (vec)->len, sizeof(*(vec)->at), compare) : (void)0)

#define op_vec_each(item, vec)                                                                     \
	for (__auto_type item = (vec)->at; item && item < (vec)->at + (vec)->len; item++)

/* How many items of a sorted vector, whose first member is an address, are not above `address`. */
#define op_count_up_to(vec, address)                                                               \
	op_count_items_up_to((vec)->at, (vec)->len, sizeof(*(vec)->at), address)
size_t op_count_items_up_to(const void *items, size_t count, size_t size, uint64_t address);
