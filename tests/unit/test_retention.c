// SPDX-License-Identifier: GPL-2.0-or-later
/* --keep and --max-size, on made-up sessions and clocks. */
#include "tests/unit/weeks.h"

#include "daemon/retainer.h"
#include "libop/keep/retention.h"
#include "libop/keep/shelf.h"
#include "libop/store/expired.h"

#define BOOT "this"
#define UPTIME (10 * DAY)
#define YEARS (3000 * DAY)
#define CURRENT "samples/current/"
#define MEBIBYTE (UINT64_C(1) << 20)

static struct op_session_dir dir;
static struct op_retention retention;
static struct op_present now;

static int enter(void **state)
{
	if (enter_scratch(state) || op_session_dir_open(&dir, ".", &error))
		return -1;
	retention = (struct op_retention){ &dir, .patience = UINT64_MAX };
	now = (struct op_present){ op_boot_key(BOOT), UPTIME, START_TIME + UPTIME };
	return mkdir(CURRENT, 0755) || mkdir("samples/saved", 0755) || mkdir("binaries", 0755);
}

static int leave(void **state)
{
	op_retention_free(&retention);
	op_session_dir_close(&dir);
	return leave_scratch(state);
}

#define IN_SESSION(name) cmocka_unit_test_setup_teardown(name, enter, leave)

/* Segments of the current session are named by a letter. */
static const char *path_of(int letter)
{
	static char path[64];

	snprintf(path, sizeof(path), CURRENT "%c" OP_SEGMENT_SUFFIX, letter);
	return path;
}

/* Two minutes of this boot, from so long ago. */
static struct plan aged(int letter, uint64_t age)
{
	return (struct plan){ path_of(letter), BOOT, START_TIME + UPTIME - age,
			      START_TIME,      24,   .samples = 4 };
}

static void write_needing(int letter, uint64_t age, const char *identity)
{
	struct plan plan = aged(letter, age);

	plan.needs = identity;
	write_planned(plan);
}

static void pass(void)
{
	if (op_retention_pass(&retention, &now, &error))
		fail_msg("%s", error.message);
}

/* A letter for each segment, which is a capital if it has been rolled up to `width` or more. */
static const char *left(uint64_t width)
{
	static char letters[32];
	struct op_summary summary;
	size_t count = 0;

	for (int letter = 'a'; letter <= 'z'; letter++) {
		op_auto_close int fd = open(path_of(letter), O_RDONLY | O_CLOEXEC);

		if (fd < 0)
			continue;
		bool rolled = !op_segment_summarize(fd, "", &summary, &error) &&
			      summary.bin_width >= width;

		letters[count++] = (char)(rolled ? letter - 'a' + 'A' : letter);
	}
	letters[count] = '\0';
	return letters;
}

static bool is_announced(uint64_t time)
{
	op_auto_close int current = open(CURRENT, O_RDONLY | O_CLOEXEC);
	struct op_spans spans = { 0 };
	bool touched = !op_expired_read(current, &spans) && op_spans_touch(&spans, time, time);

	op_vec_free(&spans);
	return touched;
}

static void put_copy(const char *path, uint64_t size)
{
	put_text(path, "");
	require(!truncate(path, (off_t)size));
	require(!utimensat(AT_FDCWD, path, (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0));
}

TEST(old_segments_are_rolled_up_and_older_ones_go)
{
	struct plan saved = aged('x', 9 * DAY);

	saved.name = "samples/saved/x" OP_SEGMENT_SUFFIX;
	write_planned(saved);
	uint64_t size = size_of(saved.name);

	write_planned(aged('a', 8 * DAY));
	op_writer_free(begin_planned(aged('b', 7 * DAY + 3 * MINUTE)));
	write_planned(aged('c', 7 * DAY + MINUTE));
	op_writer_free(begin_planned(aged('d', 2 * DAY)));
	write_planned(aged('e', 23 * HOUR));
	struct op_writer *growing = begin_planned(aged('f', 9 * DAY));

	retention.limits.age = 7 * DAY;
	pass();
	assert_string_equal(left(MINUTE), "CDef");
	assert_int_equal(size_of(saved.name), size);
	assert_true(is_announced(now.wall - 8 * DAY + MINUTE));
	assert_false(is_announced(now.wall - 7 * DAY));
	pass();
	assert_int_equal(retention.rolled_up + retention.deleted, 0);
	op_writer_free(growing);
	require(!op_session_reset(&dir, &error) && !rmdir(CURRENT));
}

TEST(a_step_of_the_clock_changes_no_age)
{
	static const uint64_t steps[] = { 0, YEARS, -YEARS };

	retention.limits.age = 7 * DAY;
	for (size_t round = 0; round < OP_COUNT(steps); round++) {
		for (size_t i = 0; i < 2 * OP_COUNT(steps); i++) {
			struct plan plan = aged('a' + (int)i, i % 2 ? 8 * DAY : HOUR);

			plan.time += steps[i / 2];
			plan.clock_offset += steps[i / 2];
			write_planned(plan);
		}
		now.wall = START_TIME + UPTIME + steps[round];
		pass();
		assert_string_equal(left(MINUTE), "ace");
		assert_false(is_announced(START_TIME + UPTIME - HOUR));
	}
}

TEST(across_boots_only_the_time_that_the_machine_ran_counts)
{
	static const struct {
		const char *boot;
		uint64_t booted, uptime; /* in days */
	} history[] = { { "first", 0, 0 },
			{ "first", 0, 2 },
			{ "first", 0, 4 },
			{ "second", 20, 1 },
			{ "second", 20, 4 } };

	for (size_t i = 0; i < OP_COUNT(history); i++) {
		struct plan plan = aged('a' + (int)i, 0);

		plan.boot = history[i].boot;
		plan.clock_offset = START_TIME + history[i].booted * DAY;
		plan.time = plan.clock_offset + history[i].uptime * DAY;
		write_planned(plan);
	}
	retention.limits.age = 7 * DAY;
	now = (struct op_present){ now.boot, DAY, START_TIME + YEARS };
	pass();
	assert_string_equal(left(MINUTE), "BCDe");
	now = (struct op_present){ now.boot, 3 * DAY, START_TIME - YEARS };
	pass();
	assert_string_equal(left(MINUTE), "CDE");
}

static uint64_t size_of_all(void)
{
	uint64_t total = 0;

	for (int letter = 'a'; letter <= 'z'; letter++)
		total += size_of(path_of(letter));
	return total;
}

static void write_eight(void)
{
	for (int i = 0; i < 8; i++)
		write_planned(aged('a' + i, i < 7 ? (uint64_t)(10 - i) * HOUR : 10 * MINUTE));
}

TEST(size_first_costs_resolution_and_only_then_samples)
{
	write_eight();
	for (size_t deleted = 0; !deleted; deleted = retention.deleted) {
		retention.limits.size = size_of_all() - 1;
		pass();
		assert_true(size_of_all() <= retention.limits.size);
		if (left(10 * MINUTE)[0] == 'A')
			assert_string_equal(left(MINUTE), "ABCDEFGh");
	}
	assert_string_equal(left(MINUTE), "BCDEFGh");
	assert_string_equal(left(10 * MINUTE), "BCDEfgh");
}

TEST(roll_ups_that_fall_behind_do_not_let_the_size_grow)
{
	write_eight();
	retention.limits.size = size_of_all() / 2;
	retention.patience = 0;
	pass();
	assert_true(retention.unfinished && !retention.deleted);
	uint64_t size = size_of_all();

	write_planned(aged('i', 5 * MINUTE));
	pass();
	assert_true(size_of_all() <= size && retention.deleted <= 2);
}

TEST(a_segment_of_a_later_version_stays_and_so_do_the_binaries)
{
	op_auto_buf struct op_buf header = { 0 };

	op_file_header_encode(&header, "\x89OPRISM\n", OP_FORMAT_VERSION + 1);
	put_file(path_of('a'), header.data, header.len);
	require(!utimensat(AT_FDCWD, path_of('a'), (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0));
	write_planned(aged('b', 8 * DAY));
	put_copy("binaries/build-id-aa", 10);
	retention.limits.age = DAY;
	pass();
	pass();
	assert_string_equal(left(MINUTE), "a");
	assert_true(size_of("binaries/build-id-aa"));
}

TEST(a_binary_goes_with_the_last_segment_that_needs_it)
{
	struct plan saved = aged('x', 9 * DAY);

	saved.name = "samples/saved/x" OP_SEGMENT_SUFFIX;
	saved.needs = "build-id:bb";
	write_planned(saved);
	write_needing('a', 8 * DAY, "build-id:aa");
	write_needing('b', 8 * DAY, "build-id:bb");
	write_needing('c', HOUR, "build-id:cc");
	put_copy("binaries/build-id-aa", 10);
	put_copy("binaries/build-id-bb", 100 * MEBIBYTE);
	put_copy("binaries/build-id-cc", 10);
	put_copy("binaries/build-id-dd", 10);
	put_copy("binaries/notes", 10);
	retention.limits = (struct op_limits){ 7 * DAY, MEBIBYTE };
	pass();
	assert_int_equal(retention.dropped_copies, 0);
	op_shelf_claim(AT_FDCWD, "binaries/build-id-dd"); /* by a recorder that has yet to flush */
	pass();
	assert_string_equal(left(MINUTE), "c");
	assert_true(retention.dropped_copies == 1 && !size_of("binaries/build-id-aa"));
	pass();
	assert_true(retention.dropped_copies == 1 && !size_of("binaries/build-id-dd"));
	assert_true(size_of("binaries/build-id-bb") && size_of("binaries/build-id-cc") &&
		    size_of("binaries/notes"));
}

TEST(binaries_do_not_crowd_out_the_samples)
{
	write_needing('a', 2 * HOUR, "build-id:aa");
	write_needing('b', HOUR, "build-id:bb");
	put_copy("binaries/build-id-aa", 2 * MEBIBYTE);
	put_copy("binaries/build-id-bb", MEBIBYTE / 4);
	retention.limits.size = MEBIBYTE;
	pass();
	pass();
	assert_string_equal(left(MINUTE), "ab");
	assert_true(!size_of("binaries/build-id-aa") && size_of("binaries/build-id-bb"));
	assert_int_equal(retention.size, size_of_all() + MEBIBYTE / 4);
}

static size_t fatal_halt;

static void pass_quietly(void)
{
	op_retention_pass(&retention, &now, &error);
}

static bool until_the_fatal_halt(size_t halt)
{
	assert_true(size_of(path_of('a')) || is_announced(now.wall - 8 * DAY + SLICE));
	return halt < fatal_halt;
}

static uint64_t samples_in(int letter)
{
	OP_GUARD(reading_free) struct reading got = { .reader = { visit, .context = &got } };

	require(!op_reader_read_segment(&got.reader, path_of(letter), &error) &&
		!got.reader.flawed_segments);
	return got.reader.samples;
}

TEST(a_pass_can_be_killed_anywhere_and_the_next_finishes_its_work)
{
	retention.limits.age = 7 * DAY;
	for (fatal_halt = 0;; fatal_halt += 1 + below(3)) {
		op_auto_list struct op_list names = { 0 };
		struct plan plan = aged('a', 8 * DAY);

		plan.slices = 2;
		write_planned(plan);
		plan = aged('b', 2 * DAY);
		plan.slices = 4;
		write_planned(plan);
		uint64_t samples = samples_in('b');
		size_t halts = watch(pass_quietly, until_the_fatal_halt);

		assert_int_equal(samples_in('b'), samples);
		pass();
		op_retention_free(&retention);
		assert_string_equal(left(MINUTE), "B");
		assert_int_equal(samples_in('b'), samples);
		require(!op_list_dir(AT_FDCWD, CURRENT, &names) && names.len == 2);
		require(!unlink(CURRENT OP_EXPIRED_NAME));
		if (halts <= fatal_halt)
			break;
	}
	assert_true(fatal_halt > 100);
}

static void await_deletion(int letter)
{
	for (uint64_t deadline = op_now() + MINUTE; size_of(path_of(letter));) {
		require(op_now() < deadline);
		op_sleep(OP_MILLISECOND);
	}
}

TEST(a_retainer_that_has_died_is_replaced)
{
	struct op_retainer retainer = { 0 };

	write_planned(aged('a', DAY));
	op_retainer_start(&retainer, &dir, (struct op_limits){ .age = 1 });
	await_deletion('a');
	pid_t first = retainer.pid;

	retainer.next_look = 0;
	op_retainer_watch(&retainer);
	assert_true(retainer.pid == first && !scratch.warnings.len);
	require(first > 0 && !kill(first, SIGKILL) &&
		!waitid(P_PID, (id_t)first, &(siginfo_t){ 0 }, WEXITED | WNOWAIT));
	write_planned(aged('b', DAY));
	retainer.next_look = 0;
	op_retainer_watch(&retainer);
	assert_true(warned("started again"));
	await_deletion('b');
	op_retainer_stop(&retainer);
	assert_true(wait(NULL) < 0 && errno == ECHILD);
}

TEST(limits_are_read_as_people_write_them)
{
	static const char *const cases[][2] = {
		{ "7d", "7d" },
		{ " 7 Days ", "7d" },
		{ "2w", "14d" },
		{ "1d12h", "36h" },
		{ "1.5d", "36h" },
		{ "1 week", "7d" },
		{ "48H", "2d" },
		{ "None", "" },
		{ "0", "" },
		{ "", "" },
		{ "7", NULL },
		{ "6m", NULL },
		{ "1 month", NULL },
		{ "-1d", NULL },
		{ "0d", NULL },
		{ "d", NULL },
		{ "1,5d", NULL },
		{ "0.5h", NULL },
		{ "1d 5", NULL },
		{ "99999999w", NULL },
		{ "07d", "7d" },
		{ "1G", NULL },
		{ "1G", "1G" },
		{ "1 gb", "1G" },
		{ "1.5GiB", "1536M" },
		{ "2097152", "2M" },
		{ "1048577B", "1048577B" },
		{ "off", "" },
		{ "500", NULL },
		{ "1,5G", NULL },
		{ "1.500M", NULL },
		{ "1G1", NULL },
		{ "10%", NULL },
		{ "1e9", NULL },
		{ "99999999T", NULL },
	};
	const size_t ages = 22;

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		op_auto_buf struct op_buf text = { 0 };
		uint64_t value = 1;
		int result = (i < ages ? op_limits_parse_age
				       : op_limits_parse_size)("it", cases[i][0], &value, &error);

		(i < ages ? op_limits_format_age : op_limits_format_size)(value, &text);
		if (cases[i][1] ? result || strcmp(op_buf_text(&text), cases[i][1]) != 0 : !result)
			fail_msg("\"%s\" gave %d, \"%s\"", cases[i][0], result, op_buf_text(&text));
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		IN_SESSION(old_segments_are_rolled_up_and_older_ones_go),
		IN_SESSION(a_step_of_the_clock_changes_no_age),
		IN_SESSION(across_boots_only_the_time_that_the_machine_ran_counts),
		IN_SESSION(size_first_costs_resolution_and_only_then_samples),
		IN_SESSION(roll_ups_that_fall_behind_do_not_let_the_size_grow),
		IN_SESSION(a_segment_of_a_later_version_stays_and_so_do_the_binaries),
		IN_SESSION(a_binary_goes_with_the_last_segment_that_needs_it),
		IN_SESSION(binaries_do_not_crowd_out_the_samples),
		IN_SESSION(a_pass_can_be_killed_anywhere_and_the_next_finishes_its_work),
		IN_SESSION(a_retainer_that_has_died_is_replaced),
		cmocka_unit_test(limits_are_read_as_people_write_them),
	};

	if (op_retainer_is_asked_for(argc, argv))
		return op_retainer_run(argv, &error) != 0;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
