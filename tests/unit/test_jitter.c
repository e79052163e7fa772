// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the jitter against a model of the kernel's timer and of a periodic program. */
#include "tests/unit/harness.h"

#include <math.h>

#include "daemon/source/jitter.h"

struct outcome {
	double samples, early;
};

/*
 * The program is in `early` for the first quarter of each cycle. The recorder pauses for `stall`.
 */
static struct outcome simulate(uint64_t mean, uint64_t cycle, uint64_t duration, uint64_t stall)
{
	struct outcome outcome = { 0 };
	struct op_jitter jitter;
	uint64_t restarted = below(cycle), end = restarted + duration, tick = restarted + mean;

	op_jitter_init(&jitter, mean);
	for (uint64_t now = restarted; now < end;) {
		now += op_jitter_delay(mean, &scratch.random);
		if (now > end - duration / 2 - stall / 2) {
			now += stall;
			stall = 0;
		}
		for (; tick < OP_MIN(now, end); tick += jitter.period) {
			unsigned count = op_jitter_sample(&jitter);

			outcome.samples += count;
			outcome.early += tick % cycle < cycle / 4 ? count : 0;
		}
		if (op_jitter_due(&jitter)) {
			tick = now + op_jitter_restart(&jitter, now - restarted, &scratch.random);
			restarted = now;
		}
	}
	return outcome;
}

TEST(no_period_keeps_step)
{
	const double noise = sqrt(0.25 * 0.75 / 3000); /* of independent samples */

	/* The mean's multiples and fractions are the worst cases; then the whole range, finely. */
	for (uint64_t step = 1; step < 400; step++) {
		uint64_t cycle = step <= 40 ? step * 125000
					    : (uint64_t)(1e4 * pow(1.024, (double)step - 40));
		double squares = 0;
		const int runs = 40;

		for (int run = 0; run < runs; run++) {
			struct outcome outcome = simulate(OP_MILLISECOND, cycle, 3 * OP_SECOND, 0);
			double miss = outcome.early / outcome.samples - 0.25;

			if (fabs(miss) > 0.04)
				fail_msg("a cycle of %lu ns reads %.3f", (unsigned long)cycle,
					 0.25 + miss);
			squares += miss * miss;
		}
		if (sqrt(squares / runs) > 1.6 * noise)
			fail_msg("a cycle of %lu ns has %.2f times the noise", (unsigned long)cycle,
				 sqrt(squares / runs) / noise);
	}
}

TEST(a_sample_stands_for_the_mean_period_even_through_a_stall)
{
	static const uint64_t means[] = { 10000, 12000, 100000, 1000000, 10101010, 200000000 };

	for (size_t i = 0; i < OP_COUNT(means); i++) {
		for (uint64_t stalled = 0; stalled < 10; stalled++) {
			uint64_t duration = 20000 * means[i];

			assert_in_range(
				simulate(means[i], 1, duration, duration * stalled / 10).samples,
				19800, 20200);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(no_period_keeps_step),
		IN_SCRATCH(a_sample_stands_for_the_mean_period_even_through_a_stall),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
