// SPDX-License-Identifier: GPL-2.0-or-later
/* The process source's ticks, under a made-up scheduler. */
#include "daemon/source/process_ticks.h"
#include "tests/unit/harness.h"

#define JIFFY (4 * OP_MILLISECOND)
#define LENGTH (100 * OP_SECOND)

/* With the chance `busy`, a sampler that wakes must wait until the kernel's next tick. */
static void assert_even(double busy)
{
	struct op_random random = { 1 };
	struct process_ticks ticks;
	double quarters[4] = { 0 };

	process_ticks_init(&ticks, OP_MILLISECOND, JIFFY, 0);
	while (ticks.next < LENGTH) {
		uint64_t now = ticks.next + 20 * OP_MICROSECOND;

		if (op_random_between(&random, 0, 1) < busy)
			now += JIFFY - now % JIFFY;
		quarters[now % JIFFY * 4 / JIFFY] += process_ticks_take(&ticks, now);
		process_ticks_plan(&ticks, now + 30 * OP_MICROSECOND, &random);
	}
	for (int i = 0; i < 4; i++)
		assert_in_range((uint64_t)quarters[i], 22000, 29000);
	assert_true((ticks.late_wakes > ticks.wakes / 20) == (busy > 0));
}

TEST(every_phase_gets_its_share_on_an_idle_machine)
{
	assert_even(0);
}

TEST(every_phase_gets_its_share_on_a_busy_machine)
{
	assert_even(0.4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_phase_gets_its_share_on_an_idle_machine),
		cmocka_unit_test(every_phase_gets_its_share_on_a_busy_machine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
