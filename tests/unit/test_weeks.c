// SPDX-License-Identifier: GPL-2.0-or-later
/* Roll-up and the reading of ranges, against the whole reading of the original. */
#include "tests/unit/weeks.h"

#include <sys/resource.h>

#include "libop/store/rollup.h"

#define ON_THE_HOUR (START_TIME - START_TIME % HOUR)

/* What a report would take from a span: slices by their middle, and waits that reach into it. */
struct part {
	struct reading reading;
	struct op_span span;
};

static void part_free(struct part *part)
{
	reading_free(&part->reading);
}

static int visit_part(void *context, uint32_t recording, const struct op_sample *sample,
		      struct op_error *failure)
{
	struct part *part = context;
	uint64_t end = part->reading.reader.slice_end;
	uint64_t time = end ? sample->time + (end - sample->time) / 2 : sample->time;
	struct op_sample keyed = *sample;

	keyed.time = (end ? 0 : time) + sample->place.state;
	if (time >= part->span.to ||
	    time + (sample->place.state ? sample->weight : 0) < part->span.from)
		return 0;
	return visit(&part->reading, recording, &keyed, failure);
}

static void read_part(struct part *part, struct op_span span, bool whole)
{
	OP_GUARD(op_survey_free) struct op_survey survey = { 0 };
	struct op_reader *reader = &part->reading.reader;

	*part = (struct part){ { { visit_part, .context = part }, .tally.timed = true }, span };
	if (whole)
		require(!op_reader_read_session(reader, ".", &error));
	else
		require(!op_survey_session(&survey, reader, ".", &error) &&
			!op_reader_read_range(reader, &survey,
					      &(struct op_spans){ &span, .len = 1 }, &error));
}

#define READ_PART(name, span, whole)                                                               \
	OP_GUARD(part_free) struct part name;                                                      \
	read_part(&name, span, whole)

static const struct op_span always = { 0, UINT64_MAX };

static void assert_same(const struct part *a, const struct part *b)
{
	assert_int_equal(a->reading.tally.samples, b->reading.tally.samples);
	assert_true(is_part(&a->reading.tally, &b->reading.tally));
	assert_true(is_part(&b->reading.tally, &a->reading.tally));
}

static void assert_unchanged(const struct part *before)
{
	READ_PART(after, before->span, below(2));
	const struct op_reader *old = &before->reading.reader, *new = &after.reading.reader;

	assert_same(before, &after);
	assert_memory_equal(old->losses, new->losses, sizeof(old->losses));
	for (int kind = 0; kind < OP_KINDS; kind++)
		assert_int_equal(op_catalog_count(&old->catalog, kind),
				 op_catalog_count(&new->catalog, kind));
	assert_int_equal(scratch.warnings.len, 0);
}

static int roll(uint64_t width)
{
	op_auto_close int dir = open(".", O_RDONLY | O_CLOEXEC);

	return op_segment_roll_up(dir, FILE_NAME, width, &error);
}

static struct plan mixed(size_t slices, size_t samples)
{
	return (struct plan){ FILE_NAME, .time = ON_THE_HOUR + below(HOUR), .slices = slices,
			      .samples = samples, .mixed = true };
}

static size_t count_files(void)
{
	op_auto_list struct op_list names = { 0 };

	require(!op_list_dir(AT_FDCWD, ".", &names));
	return names.len;
}

TEST(rolling_up_keeps_every_total_and_every_range_of_whole_bins)
{
	for (int round = 0; round < 12; round++) {
		struct plan plan = mixed(30 + below(100), 1 + below(40));

		write_planned(plan);
		READ_PART(all, always, true);
		for (uint64_t width = MINUTE; width <= 10 * MINUTE; width *= 10) {
			uint64_t from = (plan.time + below(plan.slices) * SLICE) / width * width;
			struct op_span span = { from, from + (1 + below(3)) * width };
			uint64_t size = size_of(FILE_NAME);

			READ_PART(before, span, true);
			int rolled = roll(width);

			assert_true(rolled == 1 || (rolled == 0 && width > MINUTE));
			assert_int_equal(size_of(FILE_NAME) < size, rolled);
			assert_unchanged(&all);
			READ_PART(after, span, false);
			assert_same(&before, &after);
		}
		assert_int_equal(count_files(), 1);
	}
}

TEST(a_bin_may_have_more_rows_than_a_chunk_or_the_memory)
{
	struct op_writer *writer = begin_planned((struct plan){ .name = FILE_NAME });
	struct op_sample sample = some_sample(op_writer_catalog(writer), false);

	sample.count = sample.weight = 1;
	for (uint64_t i = 0; i < 340000; i++) {
		sample.place.offset = op_mix(i < 100000 ? i % 70000 : i) >> 32;
		require(!op_writer_add(writer, &sample, &error));
	}
	finish(writer);
	READ_PART(all, always, true);
	assert_int_equal(roll(MINUTE), 1);
	assert_unchanged(&all);
}

TEST(rights_and_the_time_of_the_file_stay)
{
	struct stat before, after;

	write_planned(mixed(30, 10));
	require(!chmod(FILE_NAME, 0640) && (geteuid() || !chown(FILE_NAME, 12, 34)));
	require(!stat(FILE_NAME, &before) && roll(MINUTE) == 1 && !stat(FILE_NAME, &after));
	assert_true(after.st_mode == before.st_mode && after.st_gid == before.st_gid &&
		    after.st_uid == before.st_uid);
	assert_int_equal(op_nanoseconds(after.st_mtim), op_nanoseconds(before.st_mtim));
}

static void assert_left_alone(const struct op_buf *bytes, size_t size)
{
	op_auto_buf struct op_buf after = { 0 };

	put_file(FILE_NAME, bytes->data, size);
	assert_int_equal(roll(MINUTE), 0);
	require(!op_read_file(AT_FDCWD, FILE_NAME, 1 << 24, &after) && after.len == size);
	assert_memory_equal(after.data, bytes->data, size);
	assert_int_equal(count_files(), 1);
}

TEST(what_is_growing_damaged_or_newer_is_left_alone)
{
	struct op_writer *writer = begin_planned(mixed(24, 10));

	assert_int_equal(roll(MINUTE), 0);
	finish(writer);
	op_auto_buf struct op_buf bytes = take_segment(), newer = { 0 };

	for (int round = 0; round < 100; round++) {
		size_t at = below(bytes.len);
		uint8_t bit = (uint8_t)(1 << below(8));

		bytes.data[at] ^= bit;
		assert_left_alone(&bytes, bytes.len);
		bytes.data[at] ^= bit;
	}
	op_file_header_encode(&newer, bytes.data, OP_FORMAT_VERSION + 1);
	op_buf_put(&newer, bytes.data + newer.len, bytes.len - newer.len);
	assert_left_alone(&newer, newer.len);
	op_buf_put(&bytes, "x", 1);
	assert_left_alone(&bytes, bytes.len);
	put_file(FILE_NAME, bytes.data, bytes.len - 1);
	assert_int_equal(roll(MINUTE), 1);
}

TEST(what_was_cut_short_reads_the_same_once_it_is_rolled_up)
{
	struct plan plan = mixed(36, 10);
	size_t rolled = 0, partial = 0;

	write_planned(plan);
	op_auto_buf struct op_buf bytes = take_segment();

	for (int round = 0; round < 60; round++) {
		put_file(FILE_NAME, bytes.data, round < 20 ? 4 * (size_t)round : below(bytes.len));
		scratch.warnings.len = 0;
		READ_PART(before, always, true);
		op_auto_free char *said = strdup(op_buf_text(&scratch.warnings));
		int result = roll(MINUTE);

		scratch.warnings.len = 0;
		READ_PART(after, always, true);
		assert_same(&before, &after);
		assert_memory_equal(before.reading.reader.losses, after.reading.reader.losses,
				    sizeof(after.reading.reader.losses));
		assert_true(result >= 0 && warned("is incomplete"));
		assert_string_equal(op_buf_text(&scratch.warnings), said);
		if (!result)
			continue;
		rolled++;
		partial += after.reading.reader.losses[OP_LOSS_DAMAGE] != 0;
		READ_PART(later, ((struct op_span){ plan.time + HOUR, UINT64_MAX }), false);
		assert_int_equal(later.reading.reader.segments, 0);
	}
	assert_true(rolled > 25 && partial > 5);
}

TEST(early_ends_are_one_warning_for_each_cause)
{
	char name[32], expected[512];
	uint64_t cut = 0;

	for (unsigned i = 0; i < 6; i++) {
		struct plan plan = mixed(24, 4);

		snprintf(name, sizeof(name), "%u" OP_SEGMENT_SUFFIX, i);
		plan.name = i == 2 ? FILE_NAME : name;
		struct op_writer *writer = begin_planned(plan);

		if (i < 3)
			cut += op_writer_totals(writer)->samples;
		else
			require(!op_writer_finish(writer, OP_END_FAILED, i < 5 ? "full" : "broken",
						  &error));
		op_writer_free(writer);
	}
	assert_int_equal(roll(MINUTE), 1);
	snprintf(expected, sizeof(expected),
		 "warning: 3 segments, from ./0.oprism on, are incomplete: their recorders were "
		 "killed, their disk was full or the files were truncated. The %ju samples before "
		 "those points are used.\n"
		 "warning: 2 segments, from ./3.oprism on, end early, because the recorder had to "
		 "stop: full\n"
		 "warning: ./5.oprism ends early, because the recorder had to stop: broken\n",
		 (uintmax_t)cut);
	for (int whole = 0; whole < 2; whole++) {
		scratch.warnings.len = 0;
		READ_PART(got, always, whole);
		assert_string_equal(op_buf_text(&scratch.warnings), expected);
	}
}

static bool has_two_periods(uint64_t from_minute, uint64_t to_minute)
{
	struct op_span span = { START_TIME + from_minute * MINUTE,
				START_TIME + to_minute * MINUTE };

	READ_PART(got, span, false);
	return got.reading.reader.two_periods;
}

TEST(a_range_that_was_recorded_twice_is_noticed)
{
	struct plan first = { "1" OP_SEGMENT_SUFFIX, "boot", START_TIME, DAY, 48, .samples = 4 };
	struct plan second = first;

	second.name = "2" OP_SEGMENT_SUFFIX;
	second.time += 2 * MINUTE;
	write_planned(first);
	write_planned(second);
	assert_false(has_two_periods(0, 6)); /* two recorders at once, by one clock */
	second.clock_offset -= 2 * MINUTE;
	write_planned(second);
	assert_true(has_two_periods(0, 6) && has_two_periods(3, 4));
	assert_false(has_two_periods(0, 2) || has_two_periods(4, 6));
}

/* Adds bytes to the payload of each chunk of one type, as a later release might. */
static struct op_buf extend(const struct op_buf *from, int type, const char *more)
{
	op_auto_buf struct op_buf payload = { 0 };
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	struct op_buf to = { 0 };
	struct op_chunk chunk;

	op_segment_header_encode(&to);
	for (size_t at = to.len; at < from->len; at += OP_CHUNK_HEADER_SIZE + chunk.stored_size) {
		require(op_chunk_decode(from->data + at, &chunk) &&
			op_chunk_unpack(&chunk, from->data + at + OP_CHUNK_HEADER_SIZE, &payload,
					zstd));
		op_buf_put(&payload, more, chunk.type == type ? strlen(more) : 0);
		chunk.flags &= (uint16_t)~OP_CHUNK_ZSTD;
		op_chunk_encode(&to, chunk, &payload, NULL);
	}
	ZSTD_freeDCtx(zstd);
	return to;
}

TEST(unknown_definitions_are_carried_along_and_unknown_columns_are_not_lost)
{
	static const char group[] = "\x55\x01\x06\x05later";

	write_planned(mixed(24, 10));
	op_auto_buf struct op_buf bytes = take_segment();
	op_auto_buf struct op_buf column = extend(&bytes, OP_CHUNK_SAMPLES, "\x55\x01\x01");
	op_auto_buf struct op_buf field = extend(&bytes, OP_CHUNK_END, "\x01");
	op_auto_buf struct op_buf kind = extend(&bytes, OP_CHUNK_DEFINITIONS, group);

	assert_left_alone(&column, column.len);
	assert_left_alone(&field, field.len);
	put_file(FILE_NAME, kind.data, kind.len);
	assert_int_equal(roll(MINUTE), 1);
	op_auto_buf struct op_buf rolled = take_segment(), plain = extend(&rolled, 0, "");

	assert_non_null(memmem(plain.data, plain.len, group, strlen(group)));
}

TEST(a_full_disk_changes_nothing)
{
	struct rlimit old;
	int result = -1;

	write_planned(mixed(30, 10));
	READ_PART(all, always, true);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &old);
	for (rlim_t room = 0; result < 0; room += 1 + below(300)) {
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ room, old.rlim_max });
		result = roll(MINUTE);
		setrlimit(RLIMIT_FSIZE, &old);
		assert_true(result < 0 ? error.code == EFBIG : result == 1 && room > 1000);
		assert_int_equal(count_files(), 1);
		assert_unchanged(&all);
	}
}

static const struct part *watched;

static void roll_twice(void)
{
	roll(MINUTE);
	roll(10 * MINUTE);
}

static bool reads_the_same(size_t halt)
{
	(void)halt;
	assert_unchanged(watched);
	return true;
}

TEST(at_every_step_of_a_roll_up_a_report_reads_the_same)
{
	struct op_summary summary;

	write_planned(mixed(26, 6));
	READ_PART(all, always, true);
	watched = &all;
	assert_true(watch(roll_twice, reads_the_same) > 100);
	watched = NULL;
	op_auto_close int fd = open(FILE_NAME, O_RDONLY | O_CLOEXEC);

	require(!op_segment_summarize(fd, "", &summary, &error));
	assert_int_equal(summary.bin_width, 10 * MINUTE);
}

TEST(a_range_reads_as_that_part_of_the_whole)
{
	struct op_writer *growing = NULL;
	char name[32];

	for (uint64_t i = 0; i < 12; i++) {
		struct plan plan = mixed(below(30), 6);

		snprintf(name, sizeof(name), "%u" OP_SEGMENT_SUFFIX, (unsigned)i);
		plan.name = name; /* as after steps of the clock, their times are in no order */
		plan.mixed = i < 10;
		struct op_writer *writer = begin_planned(plan);

		if (i < 10)
			finish(writer);
		else if (i == 10)
			op_writer_free(writer);
		else
			growing = writer;
	}
	size_t segments = 0, hits = 0;

	for (int round = 0; round < 100; round++) {
		uint64_t from = ON_THE_HOUR + below(HOUR);
		struct op_span span = { from, from + 1 + below(below(2) ? SLICE : 5 * MINUTE) };

		READ_PART(whole, span, true);
		READ_PART(range, span, false);
		assert_same(&whole, &range);
		assert_int_equal(range.reading.reader.losses[OP_LOSS_DAMAGE] >
					 whole.reading.reader.losses[OP_LOSS_DAMAGE],
				 false);
		segments += range.reading.reader.segments;
		hits += range.reading.tally.samples != 0;
	}
	assert_true(hits > 30 && segments < 300 && !warned("damaged"));
	op_writer_free(growing);
}

TEST(a_segment_may_go_or_be_rolled_up_after_the_survey)
{
	OP_GUARD(op_survey_free) struct op_survey survey = { 0 };
	struct op_span span = always;
	struct plan other = mixed(5, 5);

	write_planned(mixed(30, 10));
	READ_PART(all, always, true);
	other.name = "other" OP_SEGMENT_SUFFIX;
	write_planned(other);
	OP_GUARD(part_free)
	struct part got = { { { visit_part, .context = &got }, .tally.timed = true }, always };

	require(!op_survey_session(&survey, &got.reading.reader, ".", &error));
	require(roll(MINUTE) == 1 && !unlink(other.name));
	require(!op_reader_read_range(&got.reading.reader, &survey,
				      &(struct op_spans){ &span, .len = 1 }, &error));
	assert_same(&all, &got);
	assert_true(warned("other.oprism was skipped: it has gone"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(rolling_up_keeps_every_total_and_every_range_of_whole_bins),
		IN_SCRATCH(a_bin_may_have_more_rows_than_a_chunk_or_the_memory),
		IN_SCRATCH(rights_and_the_time_of_the_file_stay),
		IN_SCRATCH(what_is_growing_damaged_or_newer_is_left_alone),
		IN_SCRATCH(what_was_cut_short_reads_the_same_once_it_is_rolled_up),
		IN_SCRATCH(early_ends_are_one_warning_for_each_cause),
		IN_SCRATCH(a_range_that_was_recorded_twice_is_noticed),
		IN_SCRATCH(unknown_definitions_are_carried_along_and_unknown_columns_are_not_lost),
		IN_SCRATCH(a_full_disk_changes_nothing),
		IN_SCRATCH(at_every_step_of_a_roll_up_a_report_reads_the_same),
		IN_SCRATCH(a_range_reads_as_that_part_of_the_whole),
		IN_SCRATCH(a_segment_may_go_or_be_rolled_up_after_the_survey),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
