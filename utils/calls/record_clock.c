// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_clock.h"

#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define LONGEST_INTERVAL (10 * OP_SECOND)
#define CALIBRATION (2 * OP_MILLISECOND)

enum {
	TRIES = 8
};

struct moment {
	uint64_t ticks, nanoseconds;
};

#ifdef __x86_64__
static uint64_t read_tsc(void)
{
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
}

/* The kernel has checked that the CPUs' counters agree, or the hypervisor promises it. */
static bool has_steady_tsc(void)
{
	unsigned a, b, c, d = 0;
	char source[32] = "";

	op_read_line(AT_FDCWD, "/sys/devices/system/clocksource/clocksource0/current_clocksource",
		     source, sizeof(source));
	__get_cpuid(0x80000007, &a, &b, &c, &d);
	return strcmp(source, "tsc") == 0 || (strcmp(source, "kvm-clock") == 0 && d & 1U << 8);
}
#else
#define read_tsc() op_now()
#define has_steady_tsc() false
#endif

/* The try that was interrupted least. */
static struct moment measure(void)
{
	struct moment best = { 0 };
	uint64_t narrowest = UINT64_MAX;

	for (int i = 0; i < TRIES; i++) {
		uint64_t before = read_tsc(), now = op_now(), width = read_tsc() - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct moment){ before + width / 2, now };
		}
	}
	return best;
}

void record_clock_start(struct record_clock *clock, bool avoids_tsc)
{
	*clock = (struct record_clock){ .uses_tsc = !avoids_tsc && has_steady_tsc(),
					.started = op_now() };
}

/* The first marks come soon, so that a trace which is cut short still has two. */
void record_clock_mark(struct record_clock *clock, struct op_calls_writer *writer, bool now)
{
	uint64_t interval = OP_MIN(clock->last - clock->started, LONGEST_INTERVAL);

	if (!clock->uses_tsc || (!now && op_now() - clock->last < OP_MAX(interval, OP_MILLISECOND)))
		return;
	struct moment moment = measure();

	op_calls_define_numbers(writer, OP_DEFINE_CLOCK, NULL, 0, moment.ticks, moment.nanoseconds);
	clock->last = moment.nanoseconds;
}

uint64_t record_clock_ticks(const struct record_clock *clock, uint64_t nanoseconds)
{
	if (!clock->uses_tsc || !nanoseconds)
		return nanoseconds;
	struct moment first = measure();

	op_sleep(CALIBRATION);
	struct moment second = measure();
	double ticks = 0.99 * (double)nanoseconds * (double)(second.ticks - first.ticks) /
		       (double)(second.nanoseconds - first.nanoseconds);

	return ticks < 0x1p63 ? (uint64_t)ticks : INT64_MAX;
}
