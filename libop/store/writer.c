// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/writer.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/code_index.h"
#include "libop/store/summary.h"

/* Definitions are cut into chunks of about this size, well below the format's limit. */
enum {
	DEFINITIONS_CHUNK_SIZE = 1 << 20
};

struct span {
	uint64_t first, last;
};

static const struct span no_span = { UINT64_MAX, 0 };

struct op_writer {
	int fd, dir;
	bool binned, name_synced;
	bool failed; /* it has been finished with OP_END_FAILED */
	ZSTD_CCtx *zstd;
	struct op_catalog catalog;

	/* What the file holds. */
	struct progress {
		uint32_t chunks;
		uint32_t definitions[OP_KINDS];
		struct op_summary summary;
	} written;
	struct op_writer_totals totals;

	/* What waits for the next flush. */
	struct pending {
		struct op_samples rows;
		uint64_t samples;
		struct span span;
	} timed, bins;
	struct op_pool bin_places; /* place -> row */
	uint64_t losses[OP_LOSSES];
	struct span loss_span;
};

/* One append under construction. */
struct batch {
	struct op_writer *writer;
	struct op_buf bytes, payload;
	struct progress progress;
};

static void widen(struct span *span, uint64_t time)
{
	span->first = OP_MIN(span->first, time);
	span->last = OP_MAX(span->last, time);
}

static void batch_free(struct batch *batch)
{
	op_buf_free(&batch->bytes);
	op_buf_free(&batch->payload);
}

static void add_chunk(struct batch *batch, struct op_chunk chunk, const struct op_buf *payload)
{
	chunk.sequence = batch->progress.chunks++;
	op_summary_add(&batch->progress.summary, &chunk);
	op_chunk_encode(&batch->bytes, chunk, payload,
			op_chunk_stays_plain(&chunk) ? NULL : batch->writer->zstd);
}

/* Turns the payload, unless it is empty, into a chunk. */
static void end_chunk(struct batch *batch, struct op_chunk chunk)
{
	if (batch->payload.len || batch->payload.failed)
		add_chunk(batch, chunk, &batch->payload);
	batch->payload.len = 0;
}

/* Adds the definitions of one kind that the file lacks. */
static void add_definitions(struct batch *batch, enum op_kind kind)
{
	const struct op_catalog *catalog = &batch->writer->catalog;
	uint32_t *done = &batch->progress.definitions[kind];
	op_auto_buf struct op_buf group = { 0 }, fields = { 0 };

	while (*done < op_catalog_count(catalog, kind)) {
		uint32_t first = *done + 1;

		group.len = 0;
		while (*done < op_catalog_count(catalog, kind) &&
		       group.len < DEFINITIONS_CHUNK_SIZE) {
			++*done;
			fields.len = 0;
			op_definition_encode(&fields, kind, op_catalog_get(catalog, kind, *done),
					     *done);
			op_buf_varint(&group, fields.len);
			op_buf_put(&group, fields.data, fields.len);
		}
		op_buf_varint(&batch->payload, kind);
		op_buf_varint(&batch->payload, first);
		op_buf_varint(&batch->payload, group.len);
		op_buf_put(&batch->payload, group.data, group.len);
		batch->payload.failed |= group.failed || fields.failed;
		if (batch->payload.len >= DEFINITIONS_CHUNK_SIZE)
			end_chunk(batch, (struct op_chunk){ .type = OP_CHUNK_DEFINITIONS });
	}
}

static void add_catalog(struct batch *batch)
{
	for (int kind = 0; kind < OP_KINDS; kind++)
		add_definitions(batch, kind);
	end_chunk(batch, (struct op_chunk){ .type = OP_CHUNK_DEFINITIONS });
}

/* Neighbouring rows then share most of their cells. */
static int compare_bins(const void *left, const void *right)
{
	const struct op_place *a = &((const struct op_sample *)left)->place;
	const struct op_place *b = &((const struct op_sample *)right)->place;

	return OP_COMPARE(a->event, b->event) ?: OP_COMPARE(a->thread, b->thread) ?:
	       OP_COMPARE(a->image, b->image) ?: OP_COMPARE(a->offset, b->offset) ?:
	       OP_COMPARE(a->stack, b->stack) ?: OP_COMPARE(a->cpu, b->cpu);
}

static void add_samples(struct batch *batch, struct pending *pending, bool binned)
{
	if (!pending->rows.len)
		return;
	if (binned)
		op_vec_sort(&pending->rows, compare_bins);
	else
		op_summary_add_waits(&batch->progress.summary, &pending->rows);
	op_samples_encode(&batch->payload, &pending->rows, binned, pending->span.first,
			  &batch->writer->catalog);
	end_chunk(batch, (struct op_chunk){
				 .type = OP_CHUNK_SAMPLES,
				 .flags = binned ? OP_CHUNK_BINNED : 0,
				 .first_time = pending->span.first,
				 .last_time = pending->span.last,
				 .samples = pending->samples,
			 });
}

static void add_losses(struct batch *batch)
{
	struct op_writer *writer = batch->writer;

	for (int cause = 0; cause < OP_LOSSES; cause++) {
		if (writer->losses[cause]) {
			op_buf_varint(&batch->payload, (uint64_t)cause);
			op_buf_varint(&batch->payload, writer->losses[cause]);
		}
	}
	end_chunk(batch, (struct op_chunk){
				 .type = OP_CHUNK_LOSSES,
				 .first_time = writer->loss_span.first,
				 .last_time = writer->loss_span.last,
			 });
}

/* Readers manage without it, so it is left out if there is no room for it in memory or a chunk. */
static void add_code_index(struct batch *batch)
{
	OP_GUARD(op_code_index_free) struct op_code_index index = { 0 };

	if (op_code_index_make(&index, &batch->writer->catalog) || !index.places.len ||
	    index.places.len > OP_MAX_CHUNK_SIZE)
		return;
	op_vec_each(names, &index.names)
		if (names->len > OP_MAX_CHUNK_SIZE)
			return;
	batch->progress.summary.code_index = batch->writer->totals.bytes + batch->bytes.len;
	add_chunk(batch, (struct op_chunk){ .type = OP_CHUNK_CODE_PLACES }, &index.places);
	op_vec_each(names, &index.names)
		add_chunk(batch, (struct op_chunk){ .type = OP_CHUNK_CODE_NAMES }, names);
}

/* Appends the batch, whole or not at all. */
static int commit(struct batch *batch, struct op_error *error)
{
	struct op_writer *writer = batch->writer;

	if (batch->bytes.failed)
		return op_fail_memory(error);
	for (int kind = 0; kind < OP_KINDS; kind++)
		if (batch->progress.definitions[kind] > OP_MAX_DEFINITIONS)
			return op_fail(
				error, EFBIG,
				"the recording has more definitions than a segment can hold");
	if (op_write_all(writer->fd, batch->bytes.data, batch->bytes.len)) {
		op_error_set_errno(error, "cannot write the recording");
		if (ftruncate(writer->fd, (off_t)writer->totals.bytes))
			op_error_append(error, " (part of a chunk was left behind)");
		return -1;
	}
	writer->written = batch->progress;
	writer->totals.bytes += batch->bytes.len;
	writer->totals.definitions = 0;
	for (int kind = 0; kind < OP_KINDS; kind++)
		writer->totals.definitions += writer->written.definitions[kind];
	return 0;
}

static void forget_samples(struct op_writer *writer, bool written)
{
	struct pending *both[] = { &writer->timed, &writer->bins };

	for (size_t i = 0; i < OP_COUNT(both); i++) {
		if (written)
			writer->totals.samples =
				op_add_saturated(writer->totals.samples, both[i]->samples);
		else
			op_writer_lose(writer, OP_LOSS_WRITE, both[i]->samples, both[i]->span.last);
		both[i]->rows.len = 0;
		both[i]->samples = 0;
		both[i]->span = no_span;
	}
	op_pool_free(&writer->bin_places);
}

static void forget_losses(struct op_writer *writer)
{
	memset(writer->losses, 0, sizeof(writer->losses));
	writer->loss_span = no_span;
}

int op_writer_flush(struct op_writer *writer, struct op_error *error)
{
	OP_GUARD(batch_free) struct batch batch = { .writer = writer, .progress = writer->written };

	add_catalog(&batch);
	add_samples(&batch, &writer->timed, false);
	add_samples(&batch, &writer->bins, true);
	add_losses(&batch);
	int result = commit(&batch, error);

	if (!result)
		forget_losses(writer);
	forget_samples(writer, !result);
	return result;
}

int op_writer_sync(struct op_writer *writer, struct op_error *error)
{
	if (!writer->failed && op_writer_flush(writer, error))
		return -1;
	if (fdatasync(writer->fd))
		return op_fail_errno(error, "cannot write the recording to its disk");
	if (!writer->name_synced)
		writer->name_synced = fsync(writer->dir) == 0;
	return 0;
}

void op_writer_set_horizon(struct op_writer *writer, uint64_t time)
{
	struct flock gap = { F_UNLCK, SEEK_SET, .l_start = 1, .l_len = (off_t)(time - 1) };

	if (gap.l_len > 0)
		fcntl(writer->fd, F_OFD_SETLK, &gap);
}

static bool is_defined(const struct op_catalog *catalog, enum op_kind kind, uint32_t id)
{
	return id && id <= op_catalog_count(catalog, kind);
}

/* Moves the newest row into its place's bin, if there is one already. False without memory. */
static bool bin_last_row(struct op_writer *writer)
{
	struct op_samples *rows = &writer->bins.rows;
	const struct op_sample *row = &rows->at[rows->len - 1];
	uint32_t id = op_pool_add(&writer->bin_places, &row->place, sizeof(row->place));

	if (id == rows->len)
		return true;
	rows->len--;
	if (!id)
		return false;
	struct op_sample *bin = &rows->at[id - 1];

	bin->count = op_add_saturated(bin->count, row->count);
	bin->weight = op_add_saturated(bin->weight, row->weight);
	return true;
}

static int add_row(struct op_writer *writer, const struct op_sample *sample, bool binned,
		   struct op_error *error)
{
	struct pending *pending = binned ? &writer->bins : &writer->timed;
	const struct op_catalog *catalog = &writer->catalog;
	struct op_sample row = *sample;

	if (!is_defined(catalog, OP_EVENT, row.place.event) ||
	    !is_defined(catalog, OP_THREAD, row.place.thread) ||
	    !is_defined(catalog, OP_IMAGE, row.place.image) ||
	    row.place.stack > op_catalog_count(catalog, OP_STACK))
		return op_fail(error, EINVAL, "a sample refers to something that is not defined");
	if (!row.count)
		return 0;
	/* The usual weight is spelt out, or a bin could not sum it with unusual ones. */
	if (!row.weight)
		row.weight = op_mul_saturated(
			row.count, op_catalog_event(catalog, row.place.event)->period ?: 1);
	if (op_vec_push(&pending->rows, row) || (binned && !bin_last_row(writer)))
		return op_fail_memory(error);
	pending->samples = op_add_saturated(pending->samples, row.count);
	widen(&pending->span, row.time);
	return pending->rows.len < OP_MAX_ROWS ? 0 : op_writer_flush(writer, error);
}

int op_writer_add(struct op_writer *writer, const struct op_sample *sample, struct op_error *error)
{
	return add_row(writer, sample, writer->binned, error);
}

int op_writer_add_timed(struct op_writer *writer, const struct op_sample *sample,
			struct op_error *error)
{
	return add_row(writer, sample, false, error);
}

void op_writer_lose(struct op_writer *writer, enum op_loss cause, uint64_t count, uint64_t time)
{
	if (!count)
		return;
	writer->losses[cause] = op_add_saturated(writer->losses[cause], count);
	writer->totals.losses[cause] = op_add_saturated(writer->totals.losses[cause], count);
	widen(&writer->loss_span, time);
}

int op_writer_finish(struct op_writer *writer, enum op_segment_end end, const char *reason,
		     struct op_error *error)
{
	/* After a failure the disk may be full, so only the few bytes that explain it are tried. */
	if (end != OP_END_FAILED && op_writer_flush(writer, error))
		return -1;
	OP_GUARD(batch_free) struct batch batch = { .writer = writer, .progress = writer->written };

	if (end == OP_END_FAILED) {
		writer->failed = true;
		forget_samples(writer, false);
		add_losses(&batch);
	} else {
		/*
		 * Every sample depends on a few small definitions. A second copy keeps one damaged
		 * chunk from costing the whole segment.
		 */
		memset(batch.progress.definitions, 0, OP_STACK * sizeof(uint32_t));
		add_catalog(&batch);
		/* It pays only where there are many segments. */
		if (writer->binned || end == OP_END_CONTINUED)
			add_code_index(&batch);
	}
	op_buf_varint(&batch.payload, end);
	op_buf_varint(&batch.payload, writer->totals.samples);
	op_buf_put(&batch.payload, reason ?: "", reason ? strlen(reason) + 1 : 1);
	op_summary_add_code(&batch.progress.summary, &writer->catalog);
	op_summary_encode(&batch.payload, &batch.progress.summary);
	end_chunk(&batch, (struct op_chunk){ .type = OP_CHUNK_END });
	if (commit(&batch, error))
		return -1;
	forget_losses(writer);
	return 0;
}

/* Names sort by time of creation. */
static void name_segment(char *name, size_t size)
{
	uint64_t now = op_clock(CLOCK_REALTIME);
	time_t seconds = (time_t)(now / OP_SECOND);
	struct tm utc;
	size_t used = strftime(name, size, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));

	snprintf(name + used, size - used, ".%09" PRIu64 "Z-%d" OP_SEGMENT_SUFFIX, now % OP_SECOND,
		 getpid());
}

/* The file gets its name only once it is locked and has a header, so readers never meet less. */
static int create_file(struct op_writer *writer, const struct op_access *access,
		       struct op_error *error)
{
	OP_GUARD(batch_free) struct batch batch = { .writer = writer };
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
	char name[80], temporary[96];

	name_segment(name, sizeof(name));
	snprintf(temporary, sizeof(temporary), ".%s.tmp", name);
	writer->fd = op_access_create(access, writer->dir, temporary, O_EXCL);
	if (writer->fd < 0)
		return op_fail_errno(error, "cannot create a file for the recording");
	/* Readers test for this lock to tell a growing file from one whose recorder has died. */
	fcntl(writer->fd, F_OFD_SETLK, &lock);
	op_segment_header_encode(&batch.bytes);
	add_catalog(&batch);
	if (!commit(&batch, error)) {
		if (!renameat(writer->dir, temporary, writer->dir, name))
			return 0;
		op_error_set_errno(error, "cannot name the recording's file");
	}
	unlinkat(writer->dir, temporary, 0);
	return -1;
}

struct op_writer *op_writer_open(int dir, const struct op_access *access, bool binned,
				 const struct op_recording *recording, struct op_error *error)
{
	struct op_writer *writer = malloc(sizeof(*writer));

	if (!writer) {
		(void)op_fail_memory(error);
		return NULL;
	}
	*writer = (struct op_writer){
		.fd = -1,
		.dir = fcntl(dir, F_DUPFD_CLOEXEC, 0),
		.binned = binned,
		.zstd = ZSTD_createCCtx(),
		.timed.span = no_span,
		.bins.span = no_span,
		.loss_span = no_span,
	};
	if (!writer->zstd || !op_catalog_add(&writer->catalog, OP_RECORDING, recording))
		(void)op_fail_memory(error);
	else if (!create_file(writer, access, error))
		return writer;
	op_writer_free(writer);
	return NULL;
}

struct op_catalog *op_writer_catalog(struct op_writer *writer)
{
	return &writer->catalog;
}

bool op_writer_is_deleted(const struct op_writer *writer)
{
	struct stat status;

	return !fstat(writer->fd, &status) && !status.st_nlink;
}

uint64_t op_writer_unstated(const struct op_writer *writer)
{
	uint64_t lost = op_add_saturated(writer->timed.samples, writer->bins.samples);

	for (int cause = 0; op_loss_is_fault(cause); cause++)
		lost = op_add_saturated(lost, writer->losses[cause]);
	return lost;
}

const struct op_writer_totals *op_writer_totals(const struct op_writer *writer)
{
	return &writer->totals;
}

void op_writer_free(struct op_writer *writer)
{
	if (!writer)
		return;
	op_close(&writer->fd);
	op_close(&writer->dir);
	ZSTD_freeCCtx(writer->zstd);
	op_catalog_free(&writer->catalog);
	op_pool_free(&writer->bin_places);
	op_vec_free(&writer->timed.rows);
	op_vec_free(&writer->bins.rows);
	free(writer);
}
