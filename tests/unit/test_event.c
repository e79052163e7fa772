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
		{ "faults:10:u", "page-faults:10:0:0:1", 10 },
		{ "cpu-cycles:k", "cycles:2500009:0:1:0", 2500009 },
		{ "NMI_TIMER:500000", "NMI_TIMER:500000:0:1:1", 500000 },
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

static void put_pmu_file(const char *pmu, const char *name, const char *text)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/%s", pmu, name);
	put_text(path, text);
}

/* Adds a PMU to a sysfs in the scratch directory. `cpus` is NULL unless there are several. */
static void add_core(const char *pmu, const char *type, const char *cpus)
{
	require(!setenv("OPRISM_PMU_DIR", scratch.path, 1));
	require(!mkdir(pmu, 0755) && !chdir(pmu) && !mkdir("format", 0755) &&
		!mkdir("events", 0755) && !chdir(".."));
	put_pmu_file(pmu, "type", type);
	put_pmu_file(pmu, "format/event", "config:0-7,32-35\n");
	put_pmu_file(pmu, "format/umask", "config:8-15\n");
	put_pmu_file(pmu, "format/ldlat", "config1:0-15\n");
	if (cpus)
		put_pmu_file(pmu, "cpus", cpus);
}

static void make_hybrid(void)
{
	add_core("cpu_core", "4\n", "0-1,4\n");
	add_core("cpu_atom", "10\n", "2-3\n");
	put_text("cpu_core/events/mem-stores", "event=0xcd,umask=0x2\n");
	put_text("cpu_atom/events/mem-stores", "event=0xd0,umask=0x6\n");
	put_text("cpu_core/events/slots", "event=0x00,umask=0x4\n");
}

static struct op_event_spec parsed(const char *text)
{
	struct op_event_list events = { 0 };
	struct op_error error;

	require(!op_events_parse(&events, text, &error) && events.len == 1);
	return events.at[0];
}

static bool opens_as(const char *text, uint32_t cpu, uint32_t type, uint64_t config)
{
	struct op_event_spec spec = parsed(text);
	struct perf_event_attr attr = { 0 };

	return op_event_fill_attr(&spec, cpu, &attr) && attr.type == type && attr.config == config;
}

static bool goes_to_module(const char *text)
{
	struct op_event_spec spec = parsed(text);

	return op_event_is_core_counter(&spec);
}

TEST(terms_go_to_the_bits_that_sysfs_names)
{
	add_core("cpu", "4\n", NULL);
	assert_true(opens_as("cpu/event=0x1c2,umask=3/", 0, 4, 0x1000003c2));
	assert_true(opens_as("r1a8", 7, 4, 0x1a8));
	assert_true(opens_as("ra8:10000:0x2", 0, 4, 0x2a8));
	assert_true(opens_as("cycles", 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES));
	assert_true(opens_as("LLC-store-misses", 0, PERF_TYPE_HW_CACHE, 0x10102));
	assert_int_equal(parsed("cpu/event=1,ldlat=30/").type->codes[0].config[1], 30);
	assert_true(goes_to_module("cycles") && goes_to_module("r1a8"));
	assert_false(goes_to_module("cpu/event=1,ldlat=30/") || goes_to_module("page-faults"));
}

TEST(every_type_of_core_gets_its_own_code)
{
	make_hybrid();
	for (uint32_t cpu = 0; cpu < 5; cpu++) {
		bool atom = cpu == 2 || cpu == 3;
		uint32_t pmu = atom ? 10 : 4;

		assert_true(opens_as("CPU_CLK_UNHALTED:100000", cpu, PERF_TYPE_HARDWARE,
				     (uint64_t)pmu << 32));
		assert_true(opens_as("L1-icache-loads", cpu, PERF_TYPE_HW_CACHE,
				     (uint64_t)pmu << 32 | 1));
		assert_true(opens_as("mem-stores", cpu, pmu, atom ? 0x6d0 : 0x2cd));
		assert_true(opens_as("r3c", cpu, pmu, 0x3c));
		assert_true(opens_as("cpu/event=0x3c/", cpu, pmu, 0x3c));
		assert_int_equal(opens_as("slots", cpu, pmu, 0x400), !atom);
		assert_int_equal(opens_as("cpu_atom/mem-stores/", cpu, pmu, 0x6d0), atom);
		assert_true(opens_as("faults", cpu, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS));
	}
	assert_false(goes_to_module("cycles") || goes_to_module("slots"));
}

TEST(arms_cores_are_asked_by_their_own_aliases)
{
	add_core("armv8_cortex_a53", "8\n", "0-3\n");
	add_core("armv8_cortex_a72", "9\n", "4-5\n");
	put_text("armv8_cortex_a53/events/cpu_cycles", "event=0x0011\n");
	put_text("armv8_cortex_a72/events/cpu_cycles", "event=0x0011\n");
	assert_true(opens_as("cycles", 3, 8, 0x11) && opens_as("cycles", 4, 9, 0x11));
}

TEST(random_text_is_refused_with_a_reason_or_survives_a_round_trip)
{
	/* clang-format off */
	static const char *const names[] = {
		"TIMER", "cycles", "faults", "r1a8", "slots", "mem-stores", "cpu/event=1,umask=2/",
		"cpu_atom/mem-stores/", "cpu_core/", "kprobe:f",
	};
	static const char *const pieces[] = {
		":", ":0", ":1", ":20000", ":u", ":k", ":0:0", ":0x2", ":1:1", ",default", ",", "u",
		"1", "0x", "-", "/", "=", "event", "99999999999999999999", "\\", " ", "\n", "\xff",
	};
	/* clang-format on */
	unsigned accepted = 0;

	make_hybrid();
	for (int round = 0; round < 4000; round++) {
		op_auto_buf struct op_buf text = { 0 };
		struct op_event_list events = { 0 }, again = { 0 };
		struct op_error error = { 0 };

		op_buf_printf(&text, "%s", names[below(OP_COUNT(names))]);
		/* An unknown name is slow to answer, so most names are followed by a field. */
		for (uint64_t count = below(6), i = 0; i < count; i++)
			op_buf_printf(&text, "%s",
				      pieces[below(i || !below(20) ? OP_COUNT(pieces) : 6)]);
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
	assert_true(accepted > 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(specifications_mean_what_they_say),
		IN_SCRATCH(terms_go_to_the_bits_that_sysfs_names),
		IN_SCRATCH(every_type_of_core_gets_its_own_code),
		IN_SCRATCH(arms_cores_are_asked_by_their_own_aliases),
		IN_SCRATCH(random_text_is_refused_with_a_reason_or_survives_a_round_trip),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
