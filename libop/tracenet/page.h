// SPDX-License-Identifier: GPL-2.0-or-later
/* A page of the kernel's ring buffer, which may come from another kind of machine. */
#pragma once

#include "libop/base/cursor.h"

struct op_net_layout {
	uint32_t page_size;
	uint32_t long_size; /* the kernel's: 4 or 8 */
	bool big_endian;
};

enum op_net_page_kind {
	OP_NET_PAGE_DAMAGED,
	OP_NET_PAGE_BLANK, /* it tells of no event, not even a lost one */
	OP_NET_PAGE_USED,
};

/* A number of 1 to 8 bytes, in the recording's byte order. */
uint64_t op_net_word(const struct op_net_layout *layout, struct op_cursor *cursor, size_t size);
void op_net_set_word(const struct op_net_layout *layout, uint8_t *to, uint64_t value, size_t size);

enum op_net_page_kind op_net_page_kind(const struct op_net_layout *layout, const uint8_t *page);
uint64_t op_net_page_start(const struct op_net_layout *layout, const uint8_t *page);
/* The time of its last event. */
uint64_t op_net_page_end(const struct op_net_layout *layout, const uint8_t *page);

/* Says, as the kernel would, that an unknown number of events was lost before the page. */
void op_net_page_mark_gap(const struct op_net_layout *layout, uint8_t *page);
/* Makes a page that has only that mark. */
void op_net_page_make_gap(const struct op_net_layout *layout, uint8_t *page, uint64_t time);
