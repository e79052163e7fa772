// SPDX-License-Identifier: GPL-2.0-or-later
/* A source that replays made-up records through a real recorder, and the session that results. */
#pragma once

#include "tests/unit/harness.h"

#include "daemon/recorder.h"
#include "libop/store/reader.h"

static struct {
	struct op_source source;
	OP_VEC(struct op_record) script;
	uint64_t time;

	struct op_reader reader;
	struct op_samples samples;
} replay;

/* Adds a record, a millisecond after the last, and returns it for the caller to complete. */
static inline struct op_record *next(enum op_record_type type, uint32_t pid, uint32_t tid)
{
	struct op_record *record = op_vec_add(&replay.script);

	require(record);
	replay.time += OP_MILLISECOND;
	*record = (struct op_record){ .time = replay.time, .type = type, .pid = pid, .tid = tid };
	return record;
}

static inline struct op_sample_record *sample(uint32_t pid, uint32_t tid, uint64_t address,
					      uint64_t count)
{
	struct op_record *record = next(OP_RECORD_SAMPLE, pid, tid);

	record->sample = (struct op_sample_record){ .address = address,
						    .count = count,
						    .kernel = address >> 63 };
	return &record->sample;
}

static inline int replay_start(struct op_source *source, pid_t child, struct op_queue *queue,
			       struct op_error *error)
{
	(void)source, (void)child, (void)queue, (void)error;
	return 0;
}

/* In a random order, as if each came from another CPU. */
static inline int replay_collect(struct op_source *source, struct op_queue *queue,
				 struct op_error *error)
{
	(void)source;
	while (replay.script.len) {
		struct op_record *pick = &replay.script.at[below(replay.script.len)];

		if (op_queue_push(queue, pick, error))
			return -1;
		*pick = replay.script.at[--replay.script.len];
	}
	return 0;
}

static inline void replay_free(struct op_source *source)
{
	(void)source;
	op_vec_free(&replay.script);
}

static inline struct op_source *replay_open(const struct op_source_config *config,
					    struct op_error *error)
{
	static const struct op_source_ops ops = { .name = "replay",
						  .start = replay_start,
						  .collect = replay_collect,
						  .stop = replay_collect,
						  .free = replay_free };

	(void)config, (void)error;
	replay.source = (struct op_source){ &ops, -1, .reports_kernel_code = true };
	return &replay.source;
}

static inline struct op_recorder *begin_recording(struct op_recorder_config config)
{
	op_auto_close int dir = open(".", O_RDONLY | O_DIRECTORY);
	struct op_error error;

	config.kernel.root = scratch.path;
	require(!op_events_parse(&config.source.events, "TIMER", &error));
	struct op_recorder *recorder = op_recorder_create(&config, replay_open, &error);

	require(recorder && !op_recorder_open(recorder, dir, &error));
	require(!op_recorder_start(recorder, 0, &error));
	return recorder;
}

static inline int keep_sample(void *context, uint32_t recording, const struct op_sample *row,
			      struct op_error *error)
{
	(void)context, (void)recording, (void)error;
	return op_vec_push(&replay.samples, *row);
}

/* Plays the rest of the script, and reads the session back. */
static inline void end_recording(struct op_recorder *recorder)
{
	struct op_error error;

	require(!op_recorder_stop(recorder, false, &error));
	op_recorder_free(recorder);
	op_reader_free(&replay.reader);
	replay.reader = (struct op_reader){ .visit = keep_sample };
	replay.samples.len = 0;
	replay.time = 0;
	require(!op_reader_read_session(&replay.reader, ".", &error) &&
		!replay.reader.flawed_segments);
}

static inline void play(void)
{
	end_recording(begin_recording((struct op_recorder_config){ 0 }));
}

static inline const char *path_of(uint32_t image)
{
	return image ? op_catalog_image(&replay.reader.catalog, image)->path : "";
}

static inline const struct op_process *process_of(const struct op_sample *row)
{
	const struct op_catalog *catalog = &replay.reader.catalog;

	return op_catalog_process(catalog, op_catalog_thread(catalog, row->place.thread)->process);
}

/* The samples at one offset of an image, while a process ran `program`. */
static inline uint64_t count_at(const char *program, const char *image, uint64_t offset)
{
	uint64_t count = 0;

	op_vec_each(row, &replay.samples)
		if (row->place.offset == offset && strcmp(path_of(row->place.image), image) == 0 &&
		    strcmp(path_of(process_of(row)->program), program) == 0)
			count += row->count;
	return count;
}
