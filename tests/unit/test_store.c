// SPDX-License-Identifier: GPL-2.0-or-later
/* The store: round trips, damage and forgeries. */
#include "tests/unit/segments.h"

#include <signal.h>
#include <sys/resource.h>

/* Round trips */

static void round_trip(bool binned)
{
	auto_tally struct tally truth = { .timed = !binned };

	/* Each segment numbers its definitions in another order. */
	for (int segment = 0; segment < 4; segment++) {
		struct op_writer *writer = open_writer(binned);

		for (int flush = 0; flush < 2 * segment; flush++) {
			add_samples(writer, below(3) * 1000, true, &truth);
			require(!op_writer_flush(writer, &error));
		}
		add_samples(writer, segment == 3 ? 3 * OP_MAX_ROWS : 0, true, &truth);
		finish(writer);
	}
	assert_reads_as(&truth);
	assert_int_equal(scratch.warnings.len, 0);
}

TEST(timed_samples_round_trip)
{
	round_trip(false);
}

TEST(binned_samples_round_trip)
{
	round_trip(true);
}

TEST(a_bin_sums_weights_and_takes_the_time_of_its_slice)
{
	struct op_writer *writer = open_writer(true);
	struct op_sample sample = some_sample(op_writer_catalog(writer), false);
	uint64_t period = op_catalog_event(op_writer_catalog(writer), 1)->period;

	require(!op_writer_add(writer, &(struct op_sample){ sample.place, 20, 2, 0 }, &error));
	require(!op_writer_add(writer, &(struct op_sample){ sample.place, 10, 1, 7 }, &error));
	require(!op_writer_add(writer, &(struct op_sample){ sample.place, 5, 0, 0 }, &error));
	finish(writer);
	READ(got, true);

	assert_true(got.tally.rows == 1 && got.last.time == 10 && got.last.count == 3);
	assert_int_equal(got.last.weight, 2 * period + 7);
}

TEST(extreme_values_survive_and_totals_saturate)
{
	auto_tally struct tally truth = { .timed = true };
	struct op_writer *writer = open_writer(false);
	const uint64_t values[] = { UINT64_MAX, 1, UINT64_C(1) << 63, UINT64_MAX - 1 };

	for (size_t i = 0; i < OP_COUNT(values); i++) {
		struct op_sample sample = some_sample(op_writer_catalog(writer), false);

		sample.time = sample.count = sample.weight = sample.place.offset = values[i];
		tally_add(&truth, op_writer_catalog(writer), &sample);
		require(!op_writer_add(writer, &sample, &error));
	}
	finish(writer);
	assert_reads_as(&truth);
	assert_int_equal(scratch.warnings.len, 0);
}

/* It also compresses far beyond what a reader allows, and needs several chunks of definitions. */
TEST(a_very_deep_stack_round_trips)
{
	auto_tally struct tally truth = { .timed = true };
	struct op_writer *writer = open_writer(false);
	struct op_catalog *catalog = op_writer_catalog(writer);
	struct op_sample sample = some_sample(catalog, false);

	for (int depth = 0; depth < 300000; depth++)
		sample.place.stack =
			op_catalog_add(catalog, OP_STACK,
				       &(struct op_stack){ sample.place.stack, depth > 0, 1, 0 });
	tally_add(&truth, catalog, &sample);
	require(!op_writer_add(writer, &sample, &error));
	finish(writer);
	assert_reads_as(&truth);
	assert_int_equal(scratch.warnings.len, 0);
}

TEST(long_strings_are_cut)
{
	struct op_writer *writer = open_writer(false);
	char text[OP_MAX_STRING + 100] = "";

	memset(text, 'x', sizeof(text) - 1);
	op_catalog_add(op_writer_catalog(writer), OP_NOTE, &(struct op_note){ text });
	finish(writer);
	READ(got, true);

	assert_int_equal(strlen(op_catalog_note(&got.reader.catalog, 1)->text), OP_MAX_STRING);
}

TEST(the_writer_refuses_undefined_references)
{
	struct op_writer *writer = open_writer(false);
	struct op_sample sample = some_sample(op_writer_catalog(writer), false);

	sample.place.event++;
	assert_true(op_writer_add(writer, &sample, &error) && error.code == EINVAL);
	op_writer_free(writer);
}

static int refuse(void *context, uint32_t recording, const struct op_sample *sample,
		  struct op_error *failure)
{
	(void)context, (void)recording, (void)sample;
	return op_fail(failure, EINVAL, "refused");
}

TEST(a_visitors_error_stops_the_reading)
{
	auto_tally struct tally truth = { 0 };
	op_auto_buf struct op_buf file = small_segment(false, &truth);
	OP_GUARD(op_reader_free) struct op_reader reader = { .visit = refuse };

	assert_int_equal(op_reader_read_session(&reader, ".", &error), -1);
	assert_string_equal(error.message, "refused");
}

/* Damage */

TEST(a_cut_at_any_byte_gives_a_prefix_and_a_warning)
{
	auto_tally struct tally truth = { .timed = true };
	op_auto_buf struct op_buf file = small_segment(true, &truth);
	uint64_t rows = 0;

	for (size_t size = 0; size < file.len; size++) {
		put_file(FILE_NAME, file.data, size);
		READ(got, true);

		assert_true(is_part(&got.tally, &truth) && warned("is incomplete"));
		assert_int_equal(got.reader.flawed_segments, 1);
		assert_in_range(got.tally.rows, rows, truth.rows);
		rows = got.tally.rows;
	}
	assert_int_equal(rows, truth.rows);
}

TEST(any_flipped_bit_costs_at_most_a_chunk_and_is_accounted_for)
{
	auto_tally struct tally truth = { .timed = true };
	op_auto_buf struct op_buf file = small_segment(false, &truth);

	for (size_t bit = 0; bit < file.len * 8; bit++) {
		file.data[bit / 8] ^= 1U << bit % 8;
		put_file(FILE_NAME, file.data, file.len);
		file.data[bit / 8] ^= 1U << bit % 8;
		READ(got, true);

		assert_true(is_part(&got.tally, &truth) && warned("is damaged"));
		assert_in_range(got.tally.rows, 16, 24);
		assert_int_equal(got.reader.samples + got.reader.losses[OP_LOSS_DAMAGE],
				 truth.samples);
		assert_in_range(got.reader.losses[OP_LOSS_BUFFER], 10, 15);
	}
}

static int visit_callers(void *context, uint32_t recording, const struct op_sample *sample,
			 struct op_error *failure)
{
	return sample->place.stack ? visit(context, recording, sample, failure) : 0;
}

TEST(damage_may_drop_a_stack_but_never_alters_one)
{
	auto_tally struct tally truth = { .timed = true };
	op_auto_buf struct op_buf file = small_segment(true, &truth);

	for (size_t at = 0; at < file.len; at++) {
		OP_GUARD(reading_free)
		struct reading got = { .reader = { .visit = visit_callers, .context = &got },
				       .tally.timed = true };

		file.data[at] ^= 1;
		put_file(FILE_NAME, file.data, file.len);
		file.data[at] ^= 1;
		require(!op_reader_read_segment(&got.reader, FILE_NAME, &error));
		assert_true(is_part(&got.tally, &truth) && got.reader.flawed_segments);
		assert_int_equal(got.reader.samples + got.reader.losses[OP_LOSS_DAMAGE],
				 truth.samples);
	}
}

TEST(repeated_chunks_count_once)
{
	auto_tally struct tally truth = { .timed = true };
	op_auto_buf struct op_buf file = small_segment(true, &truth), twice = { 0 };

	op_buf_put(&twice, file.data, file.len);
	op_buf_put(&twice, file.data, file.len);
	put_file(FILE_NAME, twice.data, twice.len);
	assert_reads_as(&truth);
	assert_true(warned("is damaged"));
}

TEST(a_growing_file_draws_no_warning_until_its_writer_dies)
{
	auto_tally struct tally truth = { .timed = true }, later = { 0 };
	struct op_writer *writer = open_writer(false);

	add_samples(writer, 8, true, &truth);
	require(!op_writer_flush(writer, &error));
	size_t settled = op_writer_totals(writer)->bytes;

	add_samples(writer, 8, true, &later);
	require(!op_writer_flush(writer, &error));
	op_auto_buf struct op_buf file = take_segment();

	/* A reader may see any part of an append. */
	for (size_t size = settled; size < file.len; size++) {
		put_file(FILE_NAME, file.data, size);
		assert_reads_as(&truth);
		assert_int_equal(scratch.warnings.len, 0);
	}
	op_writer_free(writer);
	assert_reads_as(&truth);
	assert_true(warned("is incomplete"));
}

TEST(a_failed_write_leaves_a_readable_file_that_counts_the_loss)
{
	auto_tally struct tally truth = { .timed = true }, lost = { 0 };
	struct op_writer *writer = open_writer(false);
	struct rlimit usual;

	add_samples(writer, 100, true, &truth);
	require(!op_writer_flush(writer, &error) && !getrlimit(RLIMIT_FSIZE, &usual));
	add_samples(writer, 1000, true, &lost);
	signal(SIGXFSZ, SIG_IGN);
	require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ op_writer_totals(writer)->bytes + 500,
							   usual.rlim_max }));
	int flushed = op_writer_flush(writer, &error), code = error.code;
	int finished = op_writer_finish(writer, OP_END_FAILED, "no room", &error);

	require(!setrlimit(RLIMIT_FSIZE, &usual));
	op_writer_free(writer);
	assert_true(flushed && code == EFBIG && !finished);
	assert_reads_as(&truth);
	READ(got, true);

	assert_int_equal(got.reader.losses[OP_LOSS_WRITE], lost.samples);
	assert_true(warned("had to stop: no room") && !warned("damaged") &&
		    got.reader.flawed_segments);
}

TEST(what_is_no_file_is_skipped)
{
	require(!mkfifo("fifo.oprism", 0600) && !mkdir("dir.oprism", 0700) &&
		!symlink("gone", "link.oprism"));
	put_text("notes.txt", "not a segment");
	READ(got, true);

	assert_true(got.reader.flawed_segments == 3 && !got.reader.segments && warned("skipped"));
}

/* Files that no writer of this release makes */

struct forgery {
	struct op_buf file;
	uint32_t chunks;
	ZSTD_CCtx *zstd;
};

static void forge(struct forgery *forgery, struct op_chunk chunk, const void *bytes, size_t size)
{
	struct op_buf payload = { .data = (uint8_t *)bytes, .len = size };

	if (!forgery->zstd)
		forgery->zstd = ZSTD_createCCtx();
	if (!forgery->file.len)
		op_segment_header_encode(&forgery->file);
	chunk.sequence = forgery->chunks++;
	op_chunk_encode(&forgery->file, chunk, &payload, forgery->zstd);
}

#define FORGE(forgery, chunk_type, count, ...)                                                     \
	forge(forgery, (struct op_chunk){ .type = (chunk_type), .samples = (count) },              \
	      (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

/* One row: event 1, thread 1, image 1. */
#define ONE_ROW 1, 2, 1, 1, 3, 1, 1, 5, 1, 1

/* Defines what ONE_ROW refers to. */
static struct forgery begin_forgery(void)
{
	struct forgery forgery = { 0 };

	FORGE(&forgery, OP_CHUNK_DEFINITIONS, 0, OP_EVENT, 1, 3, 2, 'e', 0, OP_IMAGE, 1, 2, 1,
	      OP_IMAGE_FILE);
	FORGE(&forgery, OP_CHUNK_DEFINITIONS, 0, OP_PROCESS, 1, 2, 1, 77, OP_THREAD, 1, 2, 1, 1);
	return forgery;
}

static void end_forgery(struct forgery *forgery, uint8_t samples)
{
	FORGE(forgery, OP_CHUNK_END, 0, OP_END_FINISHED, samples, 0, 'n', 'e', 'w');
	put_file(FILE_NAME, forgery->file.data, forgery->file.len);
	op_buf_free(&forgery->file);
	ZSTD_freeCCtx(forgery->zstd);
}

static void reseal(uint8_t *header, size_t size)
{
	uint32_t sum = (uint32_t)crc32_z(0, header, size - 4);

	memcpy(header + size - 4, &sum, 4);
}

TEST(unknown_kinds_fields_columns_and_causes_pass_quietly)
{
	struct forgery forgery = begin_forgery();

	FORGE(&forgery, OP_CHUNK_DEFINITIONS, 0, 99, 1, 2, 1, 0xff, OP_NOTE, 1, 5, 4, 'n', 0, 0xff,
	      0xff);
	forge(&forgery, (struct op_chunk){ .type = OP_CHUNK_SAMPLES, .flags = 0x100, .samples = 1 },
	      (uint8_t[]){ ONE_ROW, 99, 2, 0xff, 0xff }, 14);
	FORGE(&forgery, OP_CHUNK_LOSSES, 0, 99, 4, OP_LOSS_BUFFER, 3);
	end_forgery(&forgery, 1);
	READ(got, true);

	assert_true(got.reader.samples == 1 && got.last.weight == 1 && !scratch.warnings.len);
	assert_string_equal(op_catalog_note(&got.reader.catalog, 1)->text, "n");
	assert_true(got.reader.losses[OP_LOSS_OTHER] == 4 &&
		    got.reader.losses[OP_LOSS_BUFFER] == 3);
}

TEST(samples_in_unknown_chunks_count_as_lost)
{
	struct forgery forgery = begin_forgery();

	FORGE(&forgery, 99, 5, 1, 2, 3);
	forge(&forgery, (struct op_chunk){ .type = OP_CHUNK_SAMPLES, .flags = 4, .samples = 1 },
	      (uint8_t[]){ ONE_ROW }, 10);
	FORGE(&forgery, OP_CHUNK_SAMPLES, 1, ONE_ROW);
	end_forgery(&forgery, 7);
	READ(got, true);

	assert_true(got.reader.samples == 1 && got.reader.losses[OP_LOSS_OTHER] == 6);
	assert_true(warned("2 chunks that only a later release") && !warned("damaged"));
}

TEST(a_newer_version_is_refused)
{
	struct forgery forgery = begin_forgery();
	OP_GUARD(reading_free) struct reading got;

	forgery.file.data[8] = OP_FORMAT_VERSION + 1;
	reseal(forgery.file.data, OP_SEGMENT_HEADER_SIZE);
	end_forgery(&forgery, 0);
	assert_true(read_session(&got, true) && error.code == ENOTSUP);
	assert_non_null(strstr(error.message, "use a newer Oprism"));
}

TEST(malformed_chunks_are_damage)
{
	static const struct {
		uint16_t type;
		uint8_t samples, size, bytes[16];
	} cases[] = {
		/* A stack whose parent is before the first, and one whose parent is missing. */
		{ OP_CHUNK_DEFINITIONS, 0, 5, { OP_STACK, 1, 2, 1, 1 } },
		{ OP_CHUNK_DEFINITIONS, 0, 5, { OP_STACK, 3, 2, 1, 1 } },
		/* An ID that would need a table of 64 MB. */
		{ OP_CHUNK_DEFINITIONS, 0, 7, { OP_STACK, 0xff, 0xff, 0xff, 7, 1, 0 } },
		/*
		 * Rows that disagree with the header, lack cells, repeat a column, name no event.
		 */
		{ OP_CHUNK_SAMPLES, 2, 10, { ONE_ROW } },
		{ OP_CHUNK_SAMPLES, 1, 12, { ONE_ROW, 6, 0 } },
		{ OP_CHUNK_SAMPLES, 1, 13, { ONE_ROW, 2, 1, 1 } },
		{ OP_CHUNK_SAMPLES, 1, 10, { 1, 2, 1, 9, 3, 1, 1, 5, 1, 1 } },
		{ OP_CHUNK_LOSSES, 0, 3, { OP_LOSS_BUFFER, 1, OP_LOSS_BUFFER } },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		struct forgery forgery = begin_forgery();

		forge(&forgery,
		      (struct op_chunk){ .type = cases[i].type, .samples = cases[i].samples },
		      cases[i].bytes, cases[i].size);
		end_forgery(&forgery, cases[i].samples);
		READ(got, true);

		assert_true(warned("is damaged") && !got.reader.samples);
		assert_int_equal(got.reader.losses[OP_LOSS_DAMAGE], cases[i].samples);
		assert_int_equal(got.reader.losses[OP_LOSS_BUFFER], 0);
		assert_int_equal(op_catalog_count(&got.reader.catalog, OP_STACK), 0);
	}
}

TEST(a_chunk_cannot_claim_much_more_than_its_size)
{
	static const uint8_t zeros[1 << 20];
	struct forgery forgery = { 0 };
	struct op_chunk chunk;

	forge(&forgery, (struct op_chunk){ .type = 99 }, zeros, sizeof(zeros));
	uint8_t *header = forgery.file.data + OP_SEGMENT_HEADER_SIZE;

	assert_true(op_chunk_decode(header, &chunk));
	assert_in_range(chunk.stored_size, sizeof(zeros) / 32, sizeof(zeros) / 31);
	memcpy(header + 16, &(uint32_t){ chunk.stored_size * 32 + 1 }, 4);
	reseal(header, OP_CHUNK_HEADER_SIZE);
	assert_false(op_chunk_decode(header, &chunk));
	end_forgery(&forgery, 0);
}

/* Checksums stop random damage early, so this mutates payloads and then gives them valid ones. */
TEST(mutated_payloads_are_read_safely)
{
	auto_tally struct tally truth = { 0 };
	op_auto_buf struct op_buf file = small_segment(true, &truth), payload = { 0 };
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	size_t flawed = 0, rounds = 3000;

	for (size_t round = 0; round < rounds; round++) {
		struct forgery forgery = { 0 };
		struct op_chunk chunk;

		for (size_t at = OP_SEGMENT_HEADER_SIZE; at < file.len; at += chunk.stored_size) {
			require(op_chunk_decode(file.data + at, &chunk));
			at += OP_CHUNK_HEADER_SIZE;
			require(op_chunk_unpack(&chunk, file.data + at, &payload, zstd));
			for (uint64_t n = below(8) ? 0 : 1 + (any_number() >> 56); n; n--)
				payload.data[below(payload.len)] =
					(uint8_t)below(below(2) ? 10 : 256);
			forge(&forgery,
			      (struct op_chunk){ .type = chunk.type, .samples = chunk.samples },
			      payload.data, payload.len);
		}
		end_forgery(&forgery, 0);
		READ(got, true);

		assert_true(got.reader.samples + got.reader.losses[OP_LOSS_DAMAGE] >=
			    truth.samples);
		assert_true(got.reader.samples == truth.samples || warned("is damaged"));
		flawed += got.reader.flawed_segments;
	}
	ZSTD_freeDCtx(zstd);
	assert_in_range(flawed, rounds / 10, rounds * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(timed_samples_round_trip),
		IN_SCRATCH(binned_samples_round_trip),
		IN_SCRATCH(a_bin_sums_weights_and_takes_the_time_of_its_slice),
		IN_SCRATCH(extreme_values_survive_and_totals_saturate),
		IN_SCRATCH(a_very_deep_stack_round_trips),
		IN_SCRATCH(long_strings_are_cut),
		IN_SCRATCH(the_writer_refuses_undefined_references),
		IN_SCRATCH(a_visitors_error_stops_the_reading),
		IN_SCRATCH(a_cut_at_any_byte_gives_a_prefix_and_a_warning),
		IN_SCRATCH(any_flipped_bit_costs_at_most_a_chunk_and_is_accounted_for),
		IN_SCRATCH(damage_may_drop_a_stack_but_never_alters_one),
		IN_SCRATCH(repeated_chunks_count_once),
		IN_SCRATCH(a_growing_file_draws_no_warning_until_its_writer_dies),
		IN_SCRATCH(a_failed_write_leaves_a_readable_file_that_counts_the_loss),
		IN_SCRATCH(what_is_no_file_is_skipped),
		IN_SCRATCH(unknown_kinds_fields_columns_and_causes_pass_quietly),
		IN_SCRATCH(samples_in_unknown_chunks_count_as_lost),
		IN_SCRATCH(a_newer_version_is_refused),
		IN_SCRATCH(malformed_chunks_are_damage),
		IN_SCRATCH(a_chunk_cannot_claim_much_more_than_its_size),
		IN_SCRATCH(mutated_payloads_are_read_safely),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
