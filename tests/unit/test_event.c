// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/harness.h"

#include "libop/event/event.h"

TEST(specifications_mean_what_they_say)
{
	static const struct {
		const char *text, *full;
		uint64_t period;
	} cases[] = {
		{ "TIMER", "TIMER:0:0:1:1", 1000000 },
		{ "timer:250000", "TIMER:250000:0:1:1", 250000 },
		{ "TIMER:0:0:0", "TIMER:0:0:0:1", 1000000 },
		{ "cpu_clk_unhalted:0100000:0x0:1:0", "CPU_CLK_UNHALTED:100000:0:1:0", 100000 },
		{ "page-faults", "page-faults:1:0:1:1", 1 },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		struct op_event_list events = { 0 };
		char text[OP_EVENT_TEXT_SIZE];
		struct op_error error;

		require(!op_events_parse(&events, cases[i].text, &error) && events.len == 1);
		op_event_format(&events.at[0], text);
		assert_string_equal(text, cases[i].full);
		assert_int_equal(events.at[0].period, cases[i].period);
	}
}

TEST(random_text_is_refused_with_a_reason_or_survives_a_round_trip)
{
	static const char *const pieces[] = { "TIMER",
					      "cycles",
					      "default",
					      ":",
					      ":",
					      ":",
					      ",",
					      "0",
					      "1",
					      "20000",
					      "0x",
					      "-",
					      "99999999999999999999",
					      "\\",
					      " " };
	unsigned accepted = 0;

	for (int round = 0; round < 20000; round++) {
		op_auto_buf struct op_buf text = { 0 };
		struct op_event_list events = { 0 }, again = { 0 };
		struct op_error error = { 0 };

		op_buf_printf(&text, "%s", pieces[below(3)]);
		for (uint64_t count = below(8); count; count--)
			op_buf_printf(&text, "%s", pieces[below(OP_COUNT(pieces))]);
		if (op_events_parse(&events, op_buf_text(&text), &error)) {
			assert_non_null(strstr(error.message, "event"));
			continue;
		}
		accepted++;
		for (size_t i = 0; i < events.len; i++) {
			const struct op_event_spec *a = &events.at[i], *b = &again.at[i];
			char full[OP_EVENT_TEXT_SIZE];

			op_event_format(a, full);
			require(!op_events_parse(&again, full, &error));
			assert_true(a->type == b->type && a->count == b->count &&
				    a->period == b->period && a->kernel == b->kernel &&
				    a->user == b->user);
		}
	}
	assert_true(accepted > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(specifications_mean_what_they_say),
		IN_SCRATCH(random_text_is_refused_with_a_reason_or_survives_a_round_trip),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
