// SPDX-License-Identifier: GPL-2.0-or-later
/* ocount's arithmetic for counters that take turns, and for tasks that move between core types. */
#include "tests/unit/harness.h"

#include "utils/count/reading.h"

static struct count_total total_of(struct count_reading reading)
{
	struct count_total total = { 0 };

	count_add(&total, reading);
	return total;
}

TEST(a_count_is_scaled_by_the_time_that_it_missed)
{
	static const struct {
		struct count_reading reading;
		uint64_t estimate;
	} cases[] = {
		{ { 1000, 400, 400 }, 1000 },
		{ { 1000, 400, 100 }, 4000 },
		{ { 1, 500, 300 }, 2 },
		{ { 0, 400, 100 }, 0 },
		/* An hour of cycles, times an hour of nanoseconds, needs more than 64 bits. */
		{ { 9000000000000, 3600000000000, 1800000000000 }, 18000000000000 },
		{ { UINT64_MAX / 2, 400, 100 }, UINT64_MAX },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_int_equal(total_of(cases[i].reading).estimate, cases[i].estimate);
		assert_int_equal(total_of(cases[i].reading).raw, cases[i].reading.value);
	}
}

TEST(a_counter_that_never_ran_is_told_from_a_zero)
{
	struct count_total total = total_of((struct count_reading){ 0, 400, 0 });

	assert_true(total.enabled == 400 && !total.running && !total.estimate);
}

TEST(clocks_that_nearly_agree_cause_no_scaling)
{
	for (uint64_t running = 999950; running <= 1000050; running += 100) {
		struct count_total total =
			total_of((struct count_reading){ 5000000, 1000000, running });

		assert_true(total.estimate == 5000000 && total.enabled == total.running);
	}
}

TEST(each_cpu_is_scaled_by_its_own_share)
{
	struct count_total total = total_of((struct count_reading){ 1000, 400, 100 });

	count_add(&total, (struct count_reading){ 10, 400, 400 });
	assert_int_equal(total.estimate, 4010);
	assert_true(total.raw == 1010 && total.enabled == 800 && total.running == 500);
}

TEST(only_time_on_no_type_of_core_is_missed)
{
	for (int round = 0; round < 1000; round++) {
		uint64_t big = below(1000000), little = 1 + below(1000000), turns = 1 + below(4);
		uint64_t enabled = turns * (big + little);
		struct count_reading all = { 0 };

		count_join_core_type(&all, (struct count_reading){ 3 * big, enabled, big });
		count_join_core_type(&all, (struct count_reading){ little, enabled, little });
		assert_int_equal(total_of(all).estimate, turns * (3 * big + little));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_count_is_scaled_by_the_time_that_it_missed),
		IN_SCRATCH(a_counter_that_never_ran_is_told_from_a_zero),
		IN_SCRATCH(clocks_that_nearly_agree_cause_no_scaling),
		IN_SCRATCH(each_cpu_is_scaled_by_its_own_share),
		IN_SCRATCH(only_time_on_no_type_of_core_is_missed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
