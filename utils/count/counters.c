// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/count/counters.h"

#include <fcntl.h>
#include <sys/prctl.h>

enum {
	MAX_SLOW_CLOSES = 4
};

void counters_switch(bool on)
{
	prctl(on ? PR_TASK_PERF_EVENTS_ENABLE : PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0);
}

static struct count_reading take_reading(struct counter *counter)
{
	struct count_reading now, last = counter->last;

	if (read(counter->fd, &now, sizeof(now)) != sizeof(now))
		return (struct count_reading){ 0 };
	counter->last = now;
	return (struct count_reading){ now.value - last.value, now.enabled - last.enabled,
				       now.running - last.running };
}

static void add_cell(struct count_row *row, const struct count_cell *cell,
		     const struct count_reading *readings)
{
	struct count_reading reading = { 0 };

	for (size_t i = 0; i < cell->count; i++)
		count_join_core_type(&reading, readings[cell->first + i]);
	if (cell->clock >= 0)
		reading.enabled = readings[cell->clock].running;
	/* With nothing to scale by, a counter that never ran must still not pass for a zero. */
	if (!cell->scalable && (reading.running || !count_needs_hardware(&row->spec)))
		reading.enabled = reading.running;
	count_add(&row->total, reading);
	row->state = row->total.enabled && !row->total.running ? COUNT_NOT_COUNTED : COUNT_COUNTED;
}

int counters_read(struct counters *counters, struct op_error *error)
{
	op_auto_free struct count_reading *readings =
		calloc(counters->open.len + 1, sizeof(*readings));

	if (!readings)
		return op_fail_memory(error);
	for (size_t i = 0; i < counters->open.len; i++)
		readings[i] = take_reading(&counters->open.at[i]);
	op_vec_each(row, &counters->rows)
		row->total = (struct count_total){ 0 };
	op_vec_each(cell, &counters->cells)
		add_cell(&counters->rows.at[cell->row], cell, readings);
	return 0;
}

/*
 * The kernel takes tens of milliseconds to release each tracepoint, one after the other. So a
 * child holds on to the descriptors until ours are closed, and does that waiting in our place.
 * Returns a descriptor to close after the others.
 */
static int leave_to_child(void)
{
	int ends[2];
	char none;

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	if (fork() == 0) {
		close(ends[1]);
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			close(fd);
		_exit(chdir("/") | (int)read(ends[0], &none, 1));
	}
	close(ends[0]);
	return ends[1];
}

void counters_free(struct counters *counters)
{
	int child = counters->slow_to_close > MAX_SLOW_CLOSES ? leave_to_child() : -1;

	op_vec_each(counter, &counters->open)
		op_close(&counter->fd);
	op_close(&child);
	op_vec_free(&counters->open);
	op_vec_free(&counters->cells);
	op_vec_free(&counters->rows);
}
