// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs a command under a sampling timer that has no buffer. The kernel takes every interrupt and
 * stores nothing, so no profiler that uses perf_event can cost less at the same rate.
 * Usage: floor PERIOD_NS COMMAND...
 */
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "libop/base/text.h"

/* The descriptor stays open across exec, which keeps the event alive. */
static bool open_event(struct perf_event_attr *attr)
{
	return syscall(SYS_perf_event_open, attr, 0, -1, -1, 0) >= 0;
}

int main(int argc, char **argv)
{
	uint64_t period;

	if (argc < 3 || !op_parse_number(argv[1], INT64_MAX, &period) || !period) {
		fputs("Usage: floor PERIOD_NS COMMAND...\n", stderr);
		return 2;
	}
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_IP,
		.disabled = 1,
		.enable_on_exec = 1,
		.inherit = 1,
	};

	if (!open_event(&attr)) {
		attr.exclude_kernel = 1;
		if (!open_event(&attr)) {
			perror("floor: perf_event_open");
			return 1;
		}
	}
	execvp(argv[2], argv + 2);
	perror(argv[2]);
	return 127;
}
