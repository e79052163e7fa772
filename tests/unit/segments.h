// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes random segments and reads them back.
 *
 * Samples are compared by fingerprint: a hash of the sample and of everything that it refers to,
 * which does not depend on IDs. Damage may remove fingerprints, but must never make a new one.
 */
#pragma once

#include "tests/unit/harness.h"

#include <zlib.h>

#include "libop/base/map.h"
#include "libop/store/reader.h"
#include "libop/store/writer.h"

#define START_TIME UINT64_C(1700000000000000000)
#define FILE_NAME "one" OP_SEGMENT_SUFFIX

static struct op_error error;

/* Fingerprints */

static inline uint64_t fold(uint64_t hash, uint64_t value)
{
	return op_mix(hash + 1) ^ value;
}

static inline uint64_t fold_text(uint64_t hash, const char *text)
{
	return fold(hash, crc32_z(0, (const uint8_t *)text, strlen(text)));
}

static inline uint64_t fold_image(uint64_t hash, const struct op_catalog *catalog, uint32_t id)
{
	if (!id)
		return fold(hash, 0);
	const struct op_image *image = op_catalog_image(catalog, id);

	return fold_text(fold_text(fold(hash, image->kind), image->path), image->identity);
}

static inline uint64_t fingerprint(const struct op_catalog *catalog, const struct op_place *place)
{
	const struct op_thread *thread = op_catalog_thread(catalog, place->thread);
	const struct op_process *process = op_catalog_process(catalog, thread->process);
	uint64_t hash = fold_image(fold(place->offset, place->cpu), catalog, place->image);

	hash = fold_text(hash, op_catalog_event(catalog, place->event)->name);
	hash = fold_text(fold(fold(hash, process->pid), thread->tid), thread->name);
	hash = fold_image(hash, catalog, process->program);
	for (uint32_t id = place->stack; id;) {
		const struct op_stack *node = op_catalog_stack(catalog, id);

		require(node->parent < id);
		hash = fold_image(fold(fold(hash, node->offset), node->flags), catalog,
				  node->image);
		id = node->parent;
	}
	return hash;
}

/* Counts and weights by fingerprint. Without `timed`, the samples of one place add up. */
struct tally {
	bool timed;
	struct op_map counts, weights;
	uint64_t samples, rows;
};

static inline void tally_add(struct tally *tally, const struct op_catalog *catalog,
			     const struct op_sample *sample)
{
	uint64_t key = fold(fingerprint(catalog, &sample->place), tally->timed ? sample->time : 0);
	struct op_map_slot *count = op_map_put(&tally->counts, key);
	struct op_map_slot *weight = op_map_put(&tally->weights, key);

	require(count && weight);
	count->number += sample->count;
	weight->number +=
		sample->weight
			?: sample->count * op_catalog_event(catalog, sample->place.event)->period;
	tally->samples = op_add_saturated(tally->samples, sample->count);
	tally->rows++;
}

static inline void tally_free(struct tally *tally)
{
	op_map_free(&tally->counts);
	op_map_free(&tally->weights);
}

static inline bool map_is_part(const struct op_map *part, const struct op_map *whole)
{
	op_map_each(slot, part) {
		const struct op_map_slot *other = op_map_find(whole, slot->key);

		if (!other || other->number != slot->number)
			return false;
	}
	return true;
}

static inline bool is_part(const struct tally *part, const struct tally *whole)
{
	return map_is_part(&part->counts, &whole->counts) &&
	       map_is_part(&part->weights, &whole->weights);
}

#define auto_tally OP_GUARD(tally_free)

/* Reading */

struct reading {
	struct op_reader reader;
	struct tally tally;
	struct op_sample last;
};

static inline int visit(void *context, uint32_t recording, const struct op_sample *sample,
			struct op_error *failure)
{
	struct reading *reading = context;

	(void)failure;
	require(recording <= op_catalog_count(&reading->reader.catalog, OP_RECORDING));
	tally_add(&reading->tally, &reading->reader.catalog, sample);
	reading->last = *sample;
	return 0;
}

static inline void reading_free(struct reading *reading)
{
	op_reader_free(&reading->reader);
	tally_free(&reading->tally);
}

static inline int read_session(struct reading *reading, bool timed)
{
	*reading = (struct reading){ .reader = { .visit = visit, .context = reading },
				     .tally.timed = timed };
	scratch.warnings.len = 0;
	return op_reader_read_session(&reading->reader, ".", &error);
}

/* Declares `name`, and reads every segment of the test's directory into it. */
#define READ(name, timed)                                                                          \
	OP_GUARD(reading_free) struct reading name;                                                \
	require(!read_session(&name, timed) && name.reader.samples == name.tally.samples)

static inline void assert_reads_as(const struct tally *truth)
{
	READ(got, truth->timed);

	assert_true(is_part(&got.tally, truth) && is_part(truth, &got.tally));
	assert_int_equal(got.reader.samples, truth->samples);
}

/* Writing */

static inline struct op_writer *open_writer(bool binned)
{
	op_auto_close int dir = open(".", O_RDONLY | O_CLOEXEC);
	struct op_recording recording = { .start_time = START_TIME, .tool = "test" };
	struct op_writer *writer =
		op_writer_open(dir, &(struct op_access){ 0 }, binned, &recording, &error);

	require(writer);
	return writer;
}

static inline void finish(struct op_writer *writer)
{
	require(!op_writer_finish(writer, OP_END_FINISHED, NULL, &error));
	op_writer_free(writer);
}

static inline uint32_t some_image(struct op_catalog *catalog)
{
	static const struct op_image images[] = {
		{ .kind = OP_IMAGE_FILE, .path = "/bin/a", .identity = "build-id:01" },
		{ .kind = OP_IMAGE_FILE, .path = "/bin/a", .identity = "build-id:02" },
		{ .kind = OP_IMAGE_MODULE, .path = "ext4" },
	};

	return op_catalog_add(catalog, OP_IMAGE, &images[below(OP_COUNT(images))]);
}

static inline uint32_t some_stack(struct op_catalog *catalog)
{
	struct op_stack node = { .offset = OP_STACK_ROOT + below(3) };
	uint32_t id = op_catalog_add(catalog, OP_STACK, &node);

	for (uint64_t depth = below(4); depth; depth--) {
		node = (struct op_stack){ id, below(4) ? some_image(catalog) : 0, below(2),
					  below(2) };
		id = op_catalog_add(catalog, OP_STACK, &node);
	}
	return id;
}

static inline struct op_sample some_sample(struct op_catalog *catalog, bool stacks)
{
	static const struct op_event events[] = { { .name = "TIMER", .period = 1000 },
						  { .name = "faults", .period = 1 } };
	struct op_process process = { .pid = 100 + below(2), .program = some_image(catalog) };
	struct op_thread thread = { op_catalog_add(catalog, OP_PROCESS, &process), 100 + below(2),
				    "worker", "" };
	struct op_sample sample = { .time = START_TIME + below(OP_SECOND) };

	sample.place.event = op_catalog_add(catalog, OP_EVENT, &events[below(2)]);
	sample.place.thread = op_catalog_add(catalog, OP_THREAD, &thread);
	sample.place.image = some_image(catalog);
	sample.place.offset = below(2) ? below(2) : any_number();
	sample.place.cpu = below(4) ? (uint32_t)below(2) : OP_NO_CPU;
	sample.place.stack = stacks && below(2) ? some_stack(catalog) : 0;
	sample.count = below(8) ? 1 : 1 + (any_number() >> 24);
	sample.weight = below(4) ? 0 : any_number() >> 16;
	return sample;
}

static inline void add_samples(struct op_writer *writer, size_t count, bool stacks,
			       struct tally *truth)
{
	for (size_t n = 0; n < count; n++) {
		struct op_sample sample = some_sample(op_writer_catalog(writer), stacks);

		tally_add(truth, op_writer_catalog(writer), &sample);
		require(!op_writer_add(writer, &sample, &error));
	}
}

/* Moves the directory's one segment to FILE_NAME, and returns its bytes. */
static inline struct op_buf take_segment(void)
{
	op_auto_list struct op_list names = { 0 };
	struct op_buf bytes = { 0 };

	require(!op_list_dir(AT_FDCWD, ".", &names) && names.len == 1);
	require(!rename(names.at[0], FILE_NAME) &&
		!op_read_file(AT_FDCWD, FILE_NAME, 1 << 24, &bytes));
	return bytes;
}

static inline struct op_buf small_segment(bool stacks, struct tally *truth)
{
	struct op_writer *writer = open_writer(false);

	for (int flush = 0; flush < 3; flush++) {
		add_samples(writer, 8, stacks, truth);
		op_writer_lose(writer, OP_LOSS_BUFFER, 5, START_TIME);
		require(!op_writer_flush(writer, &error));
	}
	finish(writer);
	return take_segment();
}
