// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes what the daemon would on 16 busy CPUs at 99 Hz with stacks, for benchmarks.
 *
 *   make_week write SESSION FIRST COUNT [SLICES]
 *       that many segments, ten minutes apart, from the FIRST of a week
 *   make_week jit SESSION FIRST COUNT [SLICES]
 *       the same, but three of the programs are runtimes that live all week
 *   make_week roll SESSION SECONDS
 *       rolls each segment up
 *
 * The load is 16 programs of 4 threads each, which move between CPUs. They share 20,000 stacks of
 * about 20 frames, whose shares fall as 1/rank, and each stack has 64 addresses that do the same.
 * One segment is recorded through the writer. The others are copies of it at other times.
 *
 * A runtime has 2,000 functions that are hit in every segment, and replaces 5 of them in each by
 * others at the same addresses. One appends to a perf map and one to a jitdump, so a segment holds
 * all that there have been. The third rewrites its perf map for each segment.
 */
#include <math.h>

#include "libop/base/cli.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/random.h"
#include "libop/store/reader.h"
#include "libop/store/rollup.h"
#include "libop/store/writer.h"

#define START (UINT64_C(1700006400) * OP_SECOND) /* 2023-11-15T00:00Z */
#define SLICE (5 * OP_SECOND)

enum {
	CPUS = 16,
	RATE = 99,
	SLICES = 120,
	PROGRAMS = 16,
	THREADS = 4,
	STACKS = 20000,
	ADDRESSES = 64,
	FUNCTIONS = 2000,
	FUNCTION_SIZE = 512,
	SHARED_FRAMES = 15,
	OWN_FRAMES = 5,
	REPLACED = 5,
};

enum runtime {
	APPENDS_TO_A_MAP,
	WRITES_A_DUMP,
	REWRITES_A_MAP,
	RUNTIMES
};

static struct op_random dice = { 1 };
static uint64_t slices = SLICES, runtimes;
static const struct op_recording recording = { START, .scope = OP_SCOPE_MACHINE, .cpu_count = CPUS,
					       .tool = OP_DAEMON_TOOL };

/* Below `count`, with a chance that falls as 1/rank. */
static uint64_t ranked(uint64_t count)
{
	return (uint64_t)pow((double)count + 1, (double)(op_random_next(&dice) >> 11) * 0x1p-53) -
	       1;
}

static uint32_t stack_of(struct op_catalog *catalog, uint32_t image, uint64_t rank)
{
	uint32_t id =
		op_catalog_add(catalog, OP_STACK, &(struct op_stack){ .offset = OP_STACK_ROOT });

	for (uint64_t depth = 0; depth < SHARED_FRAMES + OWN_FRAMES; depth++) {
		uint64_t path =
			depth < SHARED_FRAMES ? rank % ((uint64_t)PROGRAMS << depth / 3) : rank;
		uint64_t site = op_mix(path << 8 | depth) % (UINT64_C(4) * FUNCTIONS);

		id = op_catalog_add(catalog, OP_STACK,
				    &(struct op_stack){ id, image, .offset = site * 125 + 5 });
	}
	return id;
}

static uint64_t pid_of(uint64_t program)
{
	return 1000 + 10 * program;
}

static uint64_t heap_of(uint64_t program)
{
	return UINT64_C(0x7f0000000000) + (program << 32);
}

/* They come first in every catalog, so a runtime's process has the ID of its number plus 1. */
static void define_runtimes(struct op_catalog *catalog)
{
	for (uint64_t program = 0; program < runtimes; program++)
		op_catalog_add(catalog, OP_PROCESS, &(struct op_process){ .pid = pid_of(program) });
}

static uint32_t image_of(struct op_catalog *catalog, uint64_t program)
{
	char name[32];
	struct op_image image = { OP_IMAGE_NAMES, .path = name };

	snprintf(name, sizeof(name), "service%u", (unsigned)program);
	if (program < runtimes)
		image = (struct op_image){
			OP_IMAGE_ANONYMOUS, "anon",	      "",
			pid_of(program),    heap_of(program), heap_of(program + 1)
		};
	return op_catalog_add(catalog, OP_IMAGE, &image);
}

static struct op_place some_place(struct op_catalog *catalog, uint32_t cpu)
{
	static struct op_place known[STACKS];
	static uint32_t threads[PROGRAMS][THREADS];
	uint64_t rank = ranked(STACKS), program = rank % PROGRAMS;
	uint64_t number = op_random_next(&dice) % THREADS;
	struct op_place *first = &known[rank];
	char name[32];

	if (!first->image) {
		first->image = image_of(catalog, program);
		first->stack = stack_of(catalog, first->image, rank);
		first->offset = op_mix(rank) % FUNCTIONS * FUNCTION_SIZE;
		snprintf(name, sizeof(name), "function%u",
			 (unsigned)(first->offset / FUNCTION_SIZE));
		if (program >= runtimes)
			op_catalog_add(catalog, OP_SYMBOL,
				       &(struct op_symbol){ first->image, first->offset,
							    FUNCTION_SIZE, name });
	}
	if (!threads[program][number]) {
		struct op_process process = { pid_of(program),
					      .program = program < runtimes ? 0 : first->image };
		struct op_thread thread = { op_catalog_add(catalog, OP_PROCESS, &process),
					    process.pid + number, "worker",
					    "/system.slice/work.service" };

		threads[program][number] = op_catalog_add(catalog, OP_THREAD, &thread);
	}
	return (struct op_place){ first->offset +
					  op_mix(rank << 8 | ranked(ADDRESSES)) % FUNCTION_SIZE,
				  first->image,
				  first->stack,
				  1,
				  threads[program][number],
				  .cpu = cpu };
}

static int record(struct op_writer *writer, struct op_error *error)
{
	struct op_catalog *catalog = op_writer_catalog(writer);
	uint64_t ticks = SLICE / OP_SECOND * RATE;

	op_catalog_add(catalog, OP_EVENT,
		       &(struct op_event){ "TIMER", .period = OP_SECOND / RATE, .flags = 15 });
	for (uint64_t tick = 0; tick < slices * ticks; tick++) {
		for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
			struct op_sample sample = { some_place(catalog, cpu),
						    START + tick * OP_SECOND / RATE, .count = 1 };
			bool timed = runtimes &&
				     op_catalog_thread(catalog, sample.place.thread)->process ==
					     WRITES_A_DUMP + 1;

			if ((timed ? op_writer_add_timed : op_writer_add)(writer, &sample, error))
				return -1;
		}
		if ((tick + 1) % ticks == 0 && op_writer_flush(writer, error))
			return -1;
	}
	return op_writer_finish(writer, OP_END_CONTINUED, NULL, error);
}

/* The functions that a runtime has made up to the end of a segment, or those that are left. */
static void define_code(struct op_catalog *catalog, enum runtime runtime, uint64_t segment)
{
	uint64_t made = FUNCTIONS + (segment + 1) * REPLACED;
	char name[96];

	for (uint64_t n = runtime == REWRITES_A_MAP ? made - FUNCTIONS : 0; n < made; n++) {
		uint64_t age = n < FUNCTIONS ? 0 : (n - FUNCTIONS) * SLICES * SLICE / REPLACED;
		struct op_jit_code code = { runtime + 1,
					    heap_of(runtime) + n * 7 % FUNCTIONS * FUNCTION_SIZE,
					    FUNCTION_SIZE,
					    runtime == WRITES_A_DUMP ? START + age : 0,
					    (runtime == REWRITES_A_MAP ? segment << 33 : 0) +
						    100 * n,
					    name };

		snprintf(name, sizeof(name), "void com.example.shop.part%u.Handler%x.method%u(int)",
			 (unsigned)n % 50, (unsigned)op_mix(n / 8), (unsigned)n);
		op_catalog_add(catalog, OP_JIT_CODE, &code);
	}
}

/* Gives the bytes of a segment that has the load's samples, or else the code of that index. */
static int write_model(int dir, const uint64_t *index, struct op_buf *bytes, struct op_error *error)
{
	struct op_writer *writer =
		op_writer_open(dir, &(struct op_access){ 0 }, true, &recording, error);
	op_auto_list struct op_list names = { 0 };

	if (!writer)
		return -1;
	define_runtimes(op_writer_catalog(writer));
	for (enum runtime runtime = 0; index && runtime < runtimes; runtime++)
		define_code(op_writer_catalog(writer), runtime, *index);
	int result = index ? op_writer_finish(writer, OP_END_CONTINUED, NULL, error)
			   : record(writer, error);

	op_writer_free(writer);
	if (result)
		return -1;
	bytes->len = 0;
	/* The copies' names sort before this one's. */
	if (op_session_list(dir, ".", &names) || !names.len || (!index && names.len != 1) ||
	    op_read_file(dir, names.at[names.len - 1], INT_MAX, bytes) ||
	    unlinkat(dir, names.at[names.len - 1], 0))
		return op_fail(error, EEXIST, "the session must be empty");
	return 0;
}

struct copy {
	struct op_buf *bytes;
	uint32_t chunks;
	uint64_t samples;
	struct op_summary summary;
};

/* Only headers and the summary hold the times of samples, so the rest is copied as it is stored. */
static void append(struct copy *copy, const struct op_buf *from, uint64_t later)
{
	struct op_chunk chunk;

	for (size_t at = OP_SEGMENT_HEADER_SIZE;
	     at < from->len && op_chunk_decode(from->data + at, &chunk) &&
	     chunk.type != OP_CHUNK_END;
	     at += OP_CHUNK_HEADER_SIZE + chunk.stored_size) {
		chunk.sequence = copy->chunks++;
		chunk.first_time += chunk.first_time ? later : 0;
		chunk.last_time += chunk.last_time ? later : 0;
		copy->samples += chunk.samples;
		op_summary_add(&copy->summary, &chunk);
		if (chunk.type == OP_CHUNK_CODE_PLACES)
			copy->summary.code_index = copy->bytes->len;
		op_chunk_encode_header(copy->bytes, &chunk);
		op_buf_put(copy->bytes, from->data + at + OP_CHUNK_HEADER_SIZE, chunk.stored_size);
	}
}

static void join(const struct op_buf *samples, const struct op_buf *code, uint64_t later,
		 struct op_buf *to)
{
	op_auto_buf struct op_buf end = { 0 };
	struct copy copy = { .bytes = to };

	to->len = 0;
	op_segment_header_encode(to);
	append(&copy, samples, later);
	append(&copy, code, 0);
	for (uint64_t program = 0; program < runtimes; program++)
		copy.summary.jit_pids |= op_summary_pid(pid_of(program));
	op_buf_varint(&end, OP_END_CONTINUED);
	op_buf_varint(&end, copy.samples);
	op_buf_put(&end, "", 1);
	op_summary_encode(&end, &copy.summary);
	op_chunk_encode(to, (struct op_chunk){ OP_CHUNK_END, .sequence = copy.chunks }, &end, NULL);
}

static int write_week(int dir, uint64_t first, uint64_t count, struct op_error *error)
{
	op_auto_buf struct op_buf samples = { 0 }, code = { 0 }, copy = { 0 };
	char name[32];

	if (write_model(dir, NULL, &samples, error))
		return -1;
	for (uint64_t index = first; index < first + count; index++) {
		if (runtimes && write_model(dir, &index, &code, error))
			return -1;
		snprintf(name, sizeof(name), "%06u" OP_SEGMENT_SUFFIX, (unsigned)index);
		join(&samples, &code, index * SLICES * SLICE, &copy);
		if (copy.failed || op_replace_file(dir, name, copy.data, copy.len, 0644))
			return op_fail_errno(error, "cannot write %s", name);
	}
	return 0;
}

static int roll(int dir, uint64_t seconds, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };

	if (op_session_list(dir, ".", &names))
		return op_fail_errno(error, "cannot list the session");
	op_vec_each(name, &names)
		if (op_segment_roll_up(dir, *name, seconds * OP_SECOND, error) < 0)
			return -1;
	return 0;
}

int main(int argc, char **argv)
{
	struct op_error error;
	uint64_t first, count = 0;

	runtimes = argc > 1 && strcmp(argv[1], "jit") == 0 ? RUNTIMES : 0;
	bool writes = argc > 4 && argc < 7 && (runtimes || strcmp(argv[1], "write") == 0);

	if (!(writes || (argc == 4 && strcmp(argv[1], "roll") == 0)) ||
	    !op_parse_number(argv[3], INT_MAX, &first) ||
	    (writes ? !op_parse_number(argv[4], INT_MAX, &count) : !first) ||
	    (argc == 6 && !op_parse_number(argv[5], SLICES, &slices)))
		return 2;
	op_make_dirs(argv[2], 0777);
	op_auto_close int dir = open(argv[2], O_RDONLY | O_DIRECTORY);
	int result = writes ? write_week(dir, first, count, &error) : roll(dir, first, &error);

	return result ? op_cli_fail("make_week: ", &error, 1) : 0;
}
