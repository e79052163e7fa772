// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/sample.h"

/* The numbers are part of the file format. A column that is all zeros is left out. */
enum column {
	TIME = 1,
	EVENT,
	THREAD,
	CPU,
	IMAGE,
	OFFSET,
	STACK,
	COUNT,
	WEIGHT,
	STATE,
	COLUMN_END
};

static uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ (0 - (difference >> 63));
}

static uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ (0 - (value & 1));
}

void op_samples_encode(struct op_buf *out, const struct op_samples *rows, bool binned,
		       uint64_t first_time, const struct op_catalog *catalog)
{
	struct op_buf columns[COLUMN_END] = { 0 };
	bool needed[COLUMN_END] = { 0 };
	uint64_t previous_time = first_time;

	op_vec_each(row, rows) {
		uint64_t period = catalog ? op_catalog_event(catalog, row->place.event)->period : 0;
		uint64_t cells[COLUMN_END] = {
			[TIME] = binned ? 0 : zigzag(row->time - previous_time),
			[EVENT] = row->place.event,
			[THREAD] = row->place.thread,
			[CPU] = row->place.cpu + 1U,
			[IMAGE] = row->place.image,
			[OFFSET] = row->place.offset,
			[STACK] = row->place.stack,
			[COUNT] = row->count - 1,
			[WEIGHT] =
				catalog && row->weight == op_mul_saturated(row->count, period ?: 1)
					? 0
					: row->weight,
			[STATE] = row->place.state,
		};

		previous_time = row->time;
		for (int column = TIME; column < COLUMN_END; column++) {
			op_buf_varint(&columns[column], cells[column]);
			needed[column] |= cells[column] != 0;
		}
	}
	op_buf_varint(out, rows->len);
	for (int column = TIME; column < COLUMN_END; column++) {
		if (needed[column]) {
			op_buf_varint(out, (uint64_t)column);
			op_buf_varint(out, columns[column].len);
			op_buf_put(out, columns[column].data, columns[column].len);
		}
		out->failed |= columns[column].failed;
		op_buf_free(&columns[column]);
	}
}

int op_samples_decode(struct op_cursor in, uint64_t first_time, struct op_samples *rows)
{
	struct op_cursor columns[COLUMN_END] = { 0 };
	uint64_t count = op_cursor_varint(&in), time = first_time;

	while (in.left) {
		uint64_t column = op_cursor_varint(&in);
		struct op_cursor cells = op_cursor_part(&in, op_cursor_varint(&in));

		if (column < TIME || column >= COLUMN_END)
			continue;
		if (columns[column].at)
			return EINVAL;
		columns[column] = cells;
	}
	/* Every row has an event, so a few bytes cannot claim many rows. */
	if (in.failed || count > OP_MAX_ROWS || count > columns[EVENT].left)
		return EINVAL;
	rows->len = 0;
	if (!op_vec_extend(rows, count))
		return ENOMEM;

	op_vec_each(row, rows) {
		uint64_t cells[COLUMN_END] = { 0 };

		for (int column = TIME; column < COLUMN_END; column++)
			if (columns[column].at)
				cells[column] = op_cursor_varint(&columns[column]);
		if ((cells[EVENT] | cells[THREAD] | cells[CPU] | cells[IMAGE] | cells[STACK] |
		     cells[STATE]) >>
		    32)
			return EINVAL;
		time += unzigzag(cells[TIME]);
		*row = (struct op_sample){
			.place.offset = cells[OFFSET],
			.place.image = (uint32_t)cells[IMAGE],
			.place.stack = (uint32_t)cells[STACK],
			.place.event = (uint32_t)cells[EVENT],
			.place.thread = (uint32_t)cells[THREAD],
			.place.cpu = (uint32_t)cells[CPU] - 1U,
			.place.state = (uint32_t)cells[STATE],
			.time = time,
			.count = op_add_saturated(cells[COUNT], 1),
			.weight = cells[WEIGHT],
		};
	}
	for (int column = TIME; column < COLUMN_END; column++)
		if (columns[column].failed || columns[column].left)
			return EINVAL;
	return 0;
}
