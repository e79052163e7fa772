// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/tracenet/page.h"

/* A page has a time; a long with the size of its events and these flags; and the events. */
#define EVENTS_MISSED (UINT64_C(1) << 31)
#define COUNT_FOLLOWS (UINT64_C(1) << 30)

enum {
	TIME_SIZE = 8,
	TYPE_BITS = 5,
	DELTA_BITS = 27,
	ABSOLUTE_BITS = 59,
	/* Up to 28, an event's type is its size in words. */
	TYPE_LONG = 0,
	TYPE_PADDING = 29,
	TYPE_LONG_DELTA = 30,
	TYPE_ABSOLUTE_TIME = 31,
};

uint64_t op_net_word(const struct op_net_layout *layout, struct op_cursor *cursor, size_t size)
{
	uint64_t value = op_cursor_le(cursor, size);

	return layout->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

void op_net_set_word(const struct op_net_layout *layout, uint8_t *to, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++, value >>= 8)
		to[layout->big_endian ? size - 1 - i : i] = (uint8_t)value;
}

static uint64_t low_bits(uint64_t value, unsigned bits)
{
	return value & ((UINT64_C(1) << bits) - 1);
}

struct contents {
	uint64_t time, commit;
	struct op_cursor events;
};

static struct contents open_page(const struct op_net_layout *layout, const uint8_t *page)
{
	struct op_cursor cursor = op_cursor_over(page, layout->page_size);
	struct contents contents;

	contents.time = op_net_word(layout, &cursor, TIME_SIZE);
	contents.commit = op_net_word(layout, &cursor, layout->long_size);
	contents.events = op_cursor_part(&cursor, contents.commit & (COUNT_FOLLOWS - 1));
	if ((contents.commit & COUNT_FOLLOWS) && cursor.left < layout->long_size)
		op_cursor_fail(&contents.events);
	return contents;
}

enum op_net_page_kind op_net_page_kind(const struct op_net_layout *layout, const uint8_t *page)
{
	struct contents contents = open_page(layout, page);

	if (contents.events.failed)
		return OP_NET_PAGE_DAMAGED;
	return contents.events.left || (contents.commit & EVENTS_MISSED) ? OP_NET_PAGE_USED
									 : OP_NET_PAGE_BLANK;
}

uint64_t op_net_page_start(const struct op_net_layout *layout, const uint8_t *page)
{
	return open_page(layout, page).time;
}

uint64_t op_net_page_end(const struct op_net_layout *layout, const uint8_t *page)
{
	struct contents contents = open_page(layout, page);
	struct op_cursor *events = &contents.events;
	uint64_t time = contents.time;

	while (events->left) {
		uint64_t word = op_net_word(layout, events, 4);
		uint64_t type = layout->big_endian ? word >> DELTA_BITS : low_bits(word, TYPE_BITS);
		uint64_t delta =
			layout->big_endian ? low_bits(word, DELTA_BITS) : word >> TYPE_BITS;

		if (type == TYPE_LONG_DELTA || type == TYPE_ABSOLUTE_TIME)
			delta += op_net_word(layout, events, 4) << DELTA_BITS;
		else if (type == TYPE_LONG || type == TYPE_PADDING)
			op_cursor_take(events, op_net_word(layout, events, 4) - 4);
		else
			op_cursor_take(events, 4 * type);
		if (type == TYPE_ABSOLUTE_TIME)
			time -= low_bits(time, ABSOLUTE_BITS);
		if (!events->failed)
			time += delta;
	}
	return time;
}

void op_net_page_mark_gap(const struct op_net_layout *layout, uint8_t *page)
{
	/* A count of the kernel's own losses would now be too low. */
	uint64_t commit = (open_page(layout, page).commit & ~COUNT_FOLLOWS) | EVENTS_MISSED;

	op_net_set_word(layout, page + TIME_SIZE, commit, layout->long_size);
}

void op_net_page_make_gap(const struct op_net_layout *layout, uint8_t *page, uint64_t time)
{
	memset(page, 0, layout->page_size);
	op_net_set_word(layout, page, time, TIME_SIZE);
	op_net_page_mark_gap(layout, page);
}
