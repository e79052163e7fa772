// SPDX-License-Identifier: GPL-2.0-or-later
/* The names of a range's generated code, against those that a whole reading gives. */
#include "tests/unit/weeks.h"

#include "libop/store/code_search.h"
#include "libop/store/rollup.h"

#define LENGTH (10 * MINUTE) /* of a segment */

enum {
	HEAP = 0x10000,
	HEAP_SIZE = 2048,
	PROCESSES = 4,
	SEGMENTS = 6,
};

static const char *name_of(uint64_t segment)
{
	static char name[32];

	snprintf(name, sizeof(name), "%u" OP_SEGMENT_SUFFIX, (unsigned)segment);
	return name;
}

/* Three share a PID, and all share a bit of the summary. */
static uint32_t process_of(struct op_catalog *catalog, uint64_t which)
{
	struct op_image program = { OP_IMAGE_FILE, which == 2 ? "/bin/b" : "/bin/a",
				    .identity = "" };
	struct op_process process = { which == 3 ? 164 : 100, .generation = which == 1,
				      .program = op_catalog_add(catalog, OP_IMAGE, &program) };

	return op_catalog_add(catalog, OP_PROCESS, &process);
}

static void add_sample(struct op_writer *writer, uint64_t which, uint64_t offset, uint64_t time)
{
	struct op_catalog *catalog = op_writer_catalog(writer);
	struct op_thread thread = { process_of(catalog, which), 100, "", "" };
	struct op_image heap = { OP_IMAGE_ANONYMOUS,	 "anon", "",
				 which == 3 ? 164 : 100, HEAP,	 HEAP + HEAP_SIZE };
	struct op_sample sample = { .time = time, .count = 1 };

	sample.place.event =
		op_catalog_add(catalog, OP_EVENT, &(struct op_event){ .name = "TIMER" });
	sample.place.thread = op_catalog_add(catalog, OP_THREAD, &thread);
	sample.place.image = op_catalog_add(catalog, OP_IMAGE, &heap);
	sample.place.offset = offset;
	struct op_stack caller = { op_catalog_add(catalog, OP_STACK,
						  &(struct op_stack){ .offset = OP_STACK_ROOT }),
				   sample.place.image, 16 * (1 + below(HEAP_SIZE / 16)), below(2) };

	sample.place.stack = op_catalog_add(catalog, OP_STACK, &caller);
	require(!(which % 2 ? op_writer_add_timed : op_writer_add)(writer, &sample, &error));
}

/* The slices give a roll-up something to do. */
static struct op_writer *begin(uint64_t segment)
{
	return begin_planned((struct plan){ name_of(segment), .time = START_TIME + segment * LENGTH,
					    .slices = 12, .samples = 2 });
}

static void add_code(struct op_writer *writer, uint64_t which, struct op_jit_code code)
{
	code.process = process_of(op_writer_catalog(writer), which);
	require(op_catalog_add(op_writer_catalog(writer), OP_JIT_CODE, &code));
}

/* Segments draw on one stock of functions, so they repeat some, with the same order or another. */
static void add_some_code(struct op_writer *writer)
{
	uint64_t number = below(400), which = number % PROCESSES, dice = op_mix(number + 1);
	char name[16];

	snprintf(name, sizeof(name), "f%u", (unsigned)(dice >> 8) % 20);
	add_code(writer, which,
		 (struct op_jit_code){
			 0, HEAP + (dice >> 16) % (HEAP_SIZE / 64) * 64, 16U << dice % 3,
			 which % 2 ? START_TIME + (dice >> 3) % (SEGMENTS * LENGTH) : 0,
			 below(3) * 400 + number, name });
}

static void roll(uint64_t segment)
{
	op_auto_close int dir = open(".", O_RDONLY | O_CLOEXEC);

	assert_int_equal(op_segment_roll_up(dir, name_of(segment), LENGTH, &error), 1);
}

struct naming {
	struct op_reader reader;
	struct op_span span;
	struct op_code_search search;
	struct op_samples samples;
};

static void naming_free(struct naming *naming)
{
	op_reader_free(&naming->reader);
	op_code_search_free(&naming->search);
	op_vec_free(&naming->samples);
}

static int keep_sample(void *context, uint32_t recording, const struct op_sample *sample,
		       struct op_error *failure)
{
	struct naming *naming = context;
	const struct op_catalog *catalog = &naming->reader.catalog;

	(void)recording, (void)failure;
	if (sample->time < naming->span.from || sample->time >= naming->span.to ||
	    op_catalog_image(catalog, sample->place.image)->kind != OP_IMAGE_ANONYMOUS)
		return 0;
	op_code_search_want(&naming->search, catalog, sample);
	return op_vec_push(&naming->samples, *sample);
}

static void read_names(struct naming *naming, uint64_t segment, bool whole)
{
	OP_GUARD(op_survey_free) struct op_survey survey = { 0 };
	struct op_spans spans = { &naming->span, .len = 1 };
	struct op_reader *reader = &naming->reader;
	uint64_t from = START_TIME + segment * LENGTH;

	*naming = (struct naming){ { keep_sample, .context = naming },
				   .span = { from, from + LENGTH } };
	if (whole) {
		require(!op_reader_read_session(reader, ".", &error));
		return;
	}
	require(!op_survey_session(&survey, reader, ".", &error) &&
		!op_reader_read_range(reader, &survey, &spans, &error));
	op_code_search_offer(&naming->search, &survey, &spans);
	require(!op_code_search_run(&naming->search, &reader->catalog, &error));
}

#define READ_NAMES(name, segment, whole)                                                           \
	OP_GUARD(naming_free) struct naming name;                                                  \
	read_names(&name, segment, whole)

/* By doc/format.md. */
struct answer {
	const char *name;
	bool disputed;
};

static struct answer look_up(const struct naming *naming, size_t index, bool caller)
{
	const struct op_catalog *catalog = &naming->reader.catalog;
	const struct op_sample *sample = &naming->samples.at[index];
	const struct op_stack *frame = op_catalog_stack(catalog, sample->place.stack);
	uint64_t address = HEAP + (caller ? frame->offset - !frame->flags : sample->place.offset);
	const struct op_jit_code *best = NULL;
	bool disputed = false;

	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_JIT_CODE); id++) {
		const struct op_jit_code *code = op_catalog_jit_code(catalog, id);

		if (code->process != op_catalog_thread(catalog, sample->place.thread)->process ||
		    address - code->address >= code->size || code->time > sample->time)
			continue;
		disputed |= best && strcmp(best->name, code->name) != 0;
		if (!best || (OP_COMPARE(code->time, best->time)
				      ?: OP_COMPARE(code->order, best->order)) > 0)
			best = code;
	}
	return (struct answer){ best ? best->name : "", disputed };
}

/* Returns how many were named. */
static size_t assert_same_names(const struct naming *whole, const struct naming *range)
{
	size_t named = 0;

	assert_int_equal(whole->samples.len, range->samples.len);
	for (size_t i = 0; i < 2 * whole->samples.len; i++) {
		struct answer right = look_up(whole, i / 2, i % 2),
			      got = look_up(range, i / 2, i % 2);

		assert_string_equal(got.name, right.name);
		assert_int_equal(got.disputed, right.disputed);
		named += *right.name != 0;
	}
	return named;
}

static void write_any(uint64_t segment, bool killed)
{
	struct op_writer *writer = begin(segment);

	for (int n = 0; n < 20; n++)
		add_sample(writer, below(PROCESSES), below(HEAP_SIZE),
			   START_TIME + segment * LENGTH + below(LENGTH));
	for (uint64_t n = below(100); n; n--)
		add_some_code(writer);
	require(!(killed ? op_writer_flush(writer, &error)
			 : op_writer_finish(writer, OP_END_CONTINUED, NULL, &error)));
	op_writer_free(writer);
}

TEST(a_range_gets_the_names_of_a_whole_reading)
{
	size_t named = 0;

	for (int round = 0; round < 10; round++) {
		for (uint64_t segment = 0; segment < SEGMENTS; segment++) {
			write_any(segment, !below(4));
			if (!below(3))
				roll(segment);
		}
		for (uint64_t segment = 0; segment < SEGMENTS; segment++) {
			READ_NAMES(whole, segment, true);
			READ_NAMES(range, segment, false);
			named += assert_same_names(&whole, &range);
		}
	}
	assert_true(named > 500 && !warned("damaged") && !warned("later release"));
}

/* Changes a byte in each chunk of the types whose bits are set. `sealed` mends the chunk's CRC. */
static void spoil(uint64_t segment, unsigned types, bool sealed)
{
	op_auto_buf struct op_buf bytes = { 0 }, header = { 0 };
	struct op_chunk chunk;

	require(!op_read_file(AT_FDCWD, name_of(segment), 1 << 24, &bytes));
	for (size_t at = OP_SEGMENT_HEADER_SIZE; at < bytes.len;
	     at += OP_CHUNK_HEADER_SIZE + chunk.stored_size) {
		uint8_t *stored = bytes.data + at + OP_CHUNK_HEADER_SIZE;

		require(op_chunk_decode(bytes.data + at, &chunk));
		if (!(types >> chunk.type & 1))
			continue;
		stored[below(chunk.stored_size)] ^= (uint8_t)(1 + below(255));
		if (sealed)
			chunk.checksum = (uint32_t)crc32_z(0, stored, chunk.stored_size);
		header.len = 0;
		op_chunk_encode_header(&header, &chunk);
		require(!header.failed);
		memcpy(bytes.data + at, header.data, header.len);
	}
	put_file(name_of(segment), bytes.data, bytes.len);
}

TEST(the_definitions_stand_in_for_a_damaged_index)
{
	for (uint64_t segment = 0; segment < SEGMENTS; segment++)
		write_any(segment, false);
	READ_NAMES(whole, SEGMENTS - 1, true);
	for (uint64_t segment = 0; segment < SEGMENTS - 1; segment++)
		spoil(segment, 1U << (segment % 2 ? OP_CHUNK_CODE_PLACES : OP_CHUNK_CODE_NAMES),
		      segment % 4 == 0); /* each name has a CRC of its own */
	READ_NAMES(range, SEGMENTS - 1, false);
	assert_true(assert_same_names(&whole, &range) > 10);
}

TEST(a_malformed_index_is_no_error)
{
	write_any(0, false);
	for (int round = 0; round < 200; round++) {
		if (round % 10 == 0)
			write_any(1, false);
		spoil(1, 1U << (below(4) ? OP_CHUNK_CODE_PLACES : OP_CHUNK_CODE_NAMES), true);
		READ_NAMES(range, 0, false);
	}
}

static void write_one(uint64_t segment, struct op_jit_code code)
{
	struct op_writer *writer = begin(segment);

	add_sample(writer, 0, 8, START_TIME + segment * LENGTH);
	add_code(writer, 0, code);
	add_code(writer, 0, (struct op_jit_code){ 0, HEAP - 16, 16, 0, segment, "never hit" });
	add_code(writer, 0,
		 (struct op_jit_code){ 0, HEAP, 16, START_TIME + DAY, segment, "too late" });
	add_code(writer, 3, (struct op_jit_code){ 0, HEAP, 16, 0, segment, "another's" });
	finish(writer);
}

/* What has been spoilt here is what the search saves, so it must not be missed. */
TEST(only_indexes_are_read_and_only_new_names_are_unpacked)
{
	for (int rolled = 0; rolled < 2; rolled++) {
		write_one(0, (struct op_jit_code){ 0, HEAP, 16, 0, 1, "first" });
		for (uint64_t segment = 1; segment < SEGMENTS; segment++) {
			write_one(segment, (struct op_jit_code){ 0, HEAP, 16, 0, segment + 1,
								 segment % 2 ? "late" : "first" });
			if (rolled)
				roll(segment);
			spoil(segment,
			      1U << OP_CHUNK_DEFINITIONS | (unsigned)(segment < SEGMENTS - 1)
								   << OP_CHUNK_CODE_NAMES,
			      false);
		}
		READ_NAMES(range, 0, false);
		const struct op_catalog *catalog = &range.reader.catalog;

		assert_string_equal(look_up(&range, 0, false).name, "late");
		assert_int_equal(op_catalog_count(catalog, OP_JIT_CODE), 4 + 2);
		assert_int_equal(op_catalog_jit_code(catalog, 4 + 2)->order, SEGMENTS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_range_gets_the_names_of_a_whole_reading),
		IN_SCRATCH(the_definitions_stand_in_for_a_damaged_index),
		IN_SCRATCH(a_malformed_index_is_no_error),
		IN_SCRATCH(only_indexes_are_read_and_only_new_names_are_unpacked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
