// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A segment is read in three passes: find the chunks by their headers, load the definitions, then
 * decode the samples. So a sample can use a definition's second copy, and selecting by time needs
 * no decompression.
 */
#include "libop/store/reader.h"

#include <inttypes.h>
#include <limits.h>

#include "libop/base/file.h"
#include "libop/base/progress.h"
#include "libop/store/chunk.h"
#include "libop/store/session.h"

enum {
	SCAN_WINDOW = 64 * 1024,
	/* Bounds the work that a sparse or foreign file can cause. */
	MAX_SCAN = 2 * OP_MAX_CHUNK_SIZE + SCAN_WINDOW,
};

struct located_chunk {
	struct op_chunk header;
	uint64_t payload_at;
};

struct segment {
	struct op_reader *reader;
	const char *path;
	int fd;
	uint64_t size;
	const char *title; /* for progress, or NULL */
	bool growing;
	unsigned skipped_kinds; /* a bit for each kind of definition that is not wanted */
	struct op_selection selection;
	uint64_t stacks_end; /* no selected sample needs a stack from beyond this offset */
	bool first_chunk_only;
	ZSTD_DCtx *zstd;

	OP_VEC(struct located_chunk) chunks;
	struct op_id_map ids;
	struct op_buf stored, payload;
	struct op_samples rows;

	uint64_t samples_claimed, samples_read;
	uint64_t samples_unknown; /* in chunks that only a later release can use */
	uint64_t samples_skipped; /* in chunks that were not selected */
	bool damaged, cut, ended;
	char *failure; /* the reason, if its recorder had to stop */
	size_t unknown_chunks;
};

static void segment_free(struct segment *segment)
{
	op_close(&segment->fd);
	ZSTD_freeDCtx(segment->zstd);
	free(segment->failure);
	op_vec_free(&segment->chunks);
	for (int kind = 0; kind < OP_KINDS; kind++)
		op_vec_free(&segment->ids.ids[kind]);
	op_buf_free(&segment->stored);
	op_buf_free(&segment->payload);
	op_vec_free(&segment->rows);
}

/* Moves *at to the first intact chunk header there or later. False if there is none. */
static bool find_header(struct segment *segment, uint64_t *at, struct op_chunk *header)
{
	uint8_t window[SCAN_WINDOW];
	uint64_t limit = OP_MIN(segment->size, *at + MAX_SCAN);
	size_t size = OP_CHUNK_HEADER_SIZE; /* the header is nearly always right there */

	for (uint64_t from = *at; from + OP_CHUNK_HEADER_SIZE <= limit;) {
		size = OP_MIN(size, limit - from);
		if (op_read_at(segment->fd, window, size, from))
			return false;
		for (size_t i = 0; i + OP_CHUNK_HEADER_SIZE <= size; i++, from++) {
			if (op_chunk_decode(window + i, header)) {
				*at = from;
				return true;
			}
		}
		size = OP_MIN(size * 2, sizeof(window));
	}
	return false;
}

static int locate_chunks(struct segment *segment, struct op_error *error)
{
	uint64_t next_sequence = 0;

	for (uint64_t at = OP_SEGMENT_HEADER_SIZE; at < segment->size;) {
		struct located_chunk chunk;
		uint64_t expected_at = at;

		if (!find_header(segment, &at, &chunk.header)) {
			if (segment->size - at < OP_CHUNK_HEADER_SIZE)
				segment->cut = true;
			else
				segment->damaged = true;
			break;
		}
		segment->damaged |= at != expected_at || chunk.header.sequence != next_sequence;
		chunk.payload_at = at + OP_CHUNK_HEADER_SIZE;
		at = chunk.payload_at + chunk.header.stored_size;
		if (chunk.header.sequence < next_sequence)
			continue; /* a repeat must not count twice */
		next_sequence = chunk.header.sequence + UINT64_C(1);
		segment->cut = at > segment->size;
		if (segment->cut && segment->growing)
			break;
		segment->samples_claimed =
			op_add_saturated(segment->samples_claimed, chunk.header.samples);
		if (!segment->cut && op_vec_push(&segment->chunks, chunk))
			return op_fail_memory(error);
		if (segment->first_chunk_only)
			break;
	}
	return 0;
}

static bool is_selected(const struct segment *segment, const struct op_chunk *header)
{
	uint64_t last = OP_MAX(header->first_time, header->last_time);

	if (!segment->selection.spans || !header->first_time || !op_chunk_has_times(header))
		return true;
	/* A header tells when its waits begin, but not how long they last. */
	if (header->type == OP_CHUNK_SAMPLES && !(header->flags & OP_CHUNK_BINNED))
		last = OP_MAX(last, segment->selection.wait_end);
	return op_spans_touch(segment->selection.spans, header->first_time, last);
}

/* Drops the other chunks. Returns where the last samples that remain are. */
static uint64_t select_chunks(struct segment *segment)
{
	uint64_t last_samples = 0;
	size_t kept = 0;

	op_vec_each(chunk, &segment->chunks) {
		if (!is_selected(segment, &chunk->header)) {
			segment->samples_skipped =
				op_add_saturated(segment->samples_skipped, chunk->header.samples);
			continue;
		}
		if (chunk->header.type == OP_CHUNK_SAMPLES)
			last_samples = chunk->payload_at;
		segment->chunks.at[kept++] = *chunk;
	}
	segment->chunks.len = kept;
	return last_samples;
}

/* Chunk readers return 0, EINVAL for a damaged chunk, or -1 with the error set. */

static int unpack(struct segment *segment, const struct located_chunk *chunk,
		  struct op_cursor *payload, struct op_error *error)
{
	uint8_t *stored = op_buf_reserve(&segment->stored, chunk->header.stored_size);
	bool intact =
		stored &&
		!op_read_at(segment->fd, stored, chunk->header.stored_size, chunk->payload_at) &&
		op_chunk_unpack(&chunk->header, stored, &segment->payload, segment->zstd);

	if (!stored || segment->payload.failed)
		return op_fail_memory(error);
	*payload = op_cursor_over(segment->payload.data, segment->payload.len);
	return intact ? 0 : EINVAL;
}

static int define(struct segment *segment, enum op_kind kind, uint32_t id, struct op_cursor fields,
		  struct op_error *error)
{
	__typeof__(segment->ids.ids[0]) *ids = &segment->ids.ids[kind];
	union op_definition definition;

	if (op_id_map_get(&segment->ids, kind, id))
		return 0;
	if (!op_definition_decode(fields, kind, id, &segment->ids, &definition)) {
		segment->damaged = true;
		return 0;
	}
	if (id >= ids->len && !op_vec_extend(ids, id + 1 - ids->len))
		return op_fail_memory(error);
	ids->at[id] = op_catalog_add(&segment->reader->catalog, kind, &definition);
	return ids->at[id] ? 0 : op_fail_memory(error);
}

static int read_definitions(struct segment *segment, struct op_cursor in, struct op_error *error)
{
	/* IDs have no gaps and each takes a byte, so a small file cannot claim a large table. */
	uint64_t last_id = OP_MIN(op_mul_saturated(segment->size, OP_MAX_EXPANSION),
				  (uint64_t)OP_MAX_DEFINITIONS);

	while (in.left) {
		uint64_t kind = op_cursor_varint(&in), id = op_cursor_varint(&in);
		struct op_cursor group = op_cursor_part(&in, op_cursor_varint(&in));

		for (; group.left && kind < OP_KINDS && !(segment->skipped_kinds >> kind & 1);
		     id++) {
			struct op_cursor fields = op_cursor_part(&group, op_cursor_varint(&group));

			if (fields.failed || !id || id > last_id)
				return EINVAL;
			if (define(segment, kind, (uint32_t)id, fields, error))
				return -1;
		}
	}
	return in.failed ? EINVAL : 0;
}

/* False if the row's event, thread or image has been lost. */
static bool translate(struct segment *segment, struct op_sample *row)
{
	struct op_place *place = &row->place;
	uint32_t stack = op_id_map_get(&segment->ids, OP_STACK, place->stack);

	/* A sample whose callers have been lost still counts where it fell. */
	segment->damaged |= place->stack && !stack;
	place->stack = stack;
	place->event = op_id_map_get(&segment->ids, OP_EVENT, place->event);
	place->thread = op_id_map_get(&segment->ids, OP_THREAD, place->thread);
	place->image = op_id_map_get(&segment->ids, OP_IMAGE, place->image);
	if (!place->event || !place->thread || !place->image)
		return false;
	if (!row->weight) {
		uint64_t period = op_catalog_event(&segment->reader->catalog, place->event)->period;

		row->weight = op_mul_saturated(row->count, period ?: 1);
	}
	return true;
}

static int read_samples(struct segment *segment, const struct op_chunk *header, struct op_cursor in,
			struct op_error *error)
{
	struct op_reader *reader = segment->reader;
	uint32_t recording = op_id_map_get(&segment->ids, OP_RECORDING, 1);
	int result = op_samples_decode(in, header->first_time, &segment->rows);
	uint64_t total = 0;

	if (result)
		return result == ENOMEM ? op_fail_memory(error) : result;
	op_vec_each(row, &segment->rows)
		total = op_add_saturated(total, row->count);
	if (total != header->samples)
		return EINVAL;
	reader->slice_end = header->flags & OP_CHUNK_BINNED ? header->last_time : 0;
	op_vec_each(row, &segment->rows) {
		if (!translate(segment, row))
			continue;
		if (reader->visit(reader->context, recording, row, error))
			return -1;
		segment->samples_read = op_add_saturated(segment->samples_read, row->count);
	}
	return 0;
}

static int read_losses(struct segment *segment, struct op_cursor in)
{
	uint64_t totals[OP_LOSSES];

	memcpy(totals, segment->reader->losses, sizeof(totals));
	while (in.left) {
		uint64_t cause = op_cursor_varint(&in), count = op_cursor_varint(&in);
		uint64_t *total = &totals[cause < OP_LOSSES ? cause : OP_LOSS_OTHER];

		*total = op_add_saturated(*total, count);
	}
	if (in.failed)
		return EINVAL;
	memcpy(segment->reader->losses, totals, sizeof(totals));
	return 0;
}

static int read_end(struct segment *segment, struct op_cursor in, struct op_error *error)
{
	uint64_t end = op_cursor_varint(&in), samples = op_cursor_varint(&in);
	const char *reason = op_cursor_string(&in);

	if (in.failed)
		return EINVAL;
	if (end == OP_END_FAILED && !segment->failure) {
		segment->failure = strdup(reason);
		if (!segment->failure)
			return op_fail_memory(error);
	}
	segment->ended = true;
	segment->samples_claimed = OP_MAX(segment->samples_claimed, samples);
	return 0;
}

static int skip_unknown(struct segment *segment, const struct op_chunk *header)
{
	segment->unknown_chunks++;
	segment->samples_unknown = op_add_saturated(segment->samples_unknown, header->samples);
	return 0;
}

static int read_chunk(struct segment *segment, const struct located_chunk *chunk,
		      struct op_error *error)
{
	struct op_cursor payload;

	if (chunk->header.flags & OP_CHUNK_RESERVED)
		return skip_unknown(segment, &chunk->header);
	int result = unpack(segment, chunk, &payload, error);

	if (result)
		return result;
	switch (chunk->header.type) {
	case OP_CHUNK_DEFINITIONS:
		return read_definitions(segment, payload, error);
	case OP_CHUNK_SAMPLES:
		return read_samples(segment, &chunk->header, payload, error);
	case OP_CHUNK_LOSSES:
		segment->reader->timeless_losses |=
			segment->selection.spans && !chunk->header.first_time;
		return read_losses(segment, payload);
	case OP_CHUNK_END:
		return read_end(segment, payload, error);
	case OP_CHUNK_CODE_PLACES:
	case OP_CHUNK_CODE_NAMES:
		return 0; /* they repeat the definitions */
	default:
		return skip_unknown(segment, &chunk->header);
	}
}

static int read_chunks(struct segment *segment, bool definitions, struct op_error *error)
{
	op_auto_step struct op_step step;

	op_step_begin(&step, segment->chunks.len, "Reading the %s of %s",
		      definitions ? "definitions" : "samples", segment->title ?: segment->path);
	op_vec_each(chunk, &segment->chunks) {
		op_step_advance(&step, 1);
		if ((chunk->header.type == OP_CHUNK_DEFINITIONS) != definitions)
			continue;
		if (segment->selection.spans && chunk->payload_at > segment->stacks_end)
			segment->skipped_kinds |= 1U << OP_STACK;
		int result = read_chunk(segment, chunk, error);

		if (result < 0)
			return -1;
		segment->damaged |= result != 0;
	}
	return 0;
}

static int account(struct segment *segment, struct op_endings *endings, struct op_error *error)
{
	struct op_reader *reader = segment->reader;
	uint64_t unused = op_add_saturated(segment->samples_unknown, segment->samples_skipped);
	uint64_t lost = segment->samples_claimed - op_add_saturated(segment->samples_read, unused);

	reader->segments++;
	reader->samples = op_add_saturated(reader->samples, segment->samples_read);
	reader->losses[OP_LOSS_DAMAGE] = op_add_saturated(reader->losses[OP_LOSS_DAMAGE], lost);
	reader->losses[OP_LOSS_OTHER] =
		op_add_saturated(reader->losses[OP_LOSS_OTHER], segment->samples_unknown);
	if (segment->unknown_chunks)
		op_warn("warning: %s has %zu chunks that only a later release of Oprism can use.",
			segment->path, segment->unknown_chunks);
	bool damaged = segment->damaged || (segment->ended && (lost || segment->cut));
	const char *reason =
		damaged || segment->ended || segment->growing ? segment->failure : OP_CUT_SHORT;

	if (damaged)
		op_warn("warning: %s is damaged. Its intact parts are used: %" PRIu64
			" samples were read and %s%" PRIu64 " were not.",
			segment->path, segment->samples_read, segment->ended ? "" : "at least ",
			lost);
	reader->flawed_segments += damaged || reason || segment->unknown_chunks;
	if (reason && op_endings_add(endings, segment->path, reason, segment->samples_read))
		return op_fail_memory(error);
	return 0;
}

bool op_segment_is_growing(int fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

uint64_t op_segment_horizon(int fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = INT64_MAX };

	return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type == F_UNLCK ? 0 : (uint64_t)lock.l_start;
}

static int read_header(struct segment *segment, struct op_error *error)
{
	uint8_t header[OP_SEGMENT_HEADER_SIZE];
	struct stat status;

	/* In this order: a writer that finishes in between must not look like one that died. */
	segment->growing = op_segment_is_growing(segment->fd);
	if (fstat(segment->fd, &status))
		return op_fail_errno(error, "cannot read %s", segment->path);
	segment->size = (uint64_t)status.st_size;
	if (op_read_at(segment->fd, header, sizeof(header), 0))
		return 0;

	uint32_t version = op_segment_header_decode(header);

	if (version > OP_FORMAT_VERSION)
		return op_fail(error, ENOTSUP,
			       "%s has format version %" PRIu32
			       ", and this release reads up to %d; "
			       "use a newer Oprism",
			       segment->path, version, OP_FORMAT_VERSION);
	segment->damaged = !version;
	return 0;
}

static int load_definitions(struct segment *segment, struct op_error *error)
{
	segment->zstd = ZSTD_createDCtx();
	if (!segment->zstd)
		return op_fail_memory(error);
	if (read_header(segment, error) || locate_chunks(segment, error))
		return -1;
	segment->stacks_end = select_chunks(segment);
	return read_chunks(segment, true, error);
}

/* Takes over `fd`, the result of opening `path`. */
static int read_segment(struct op_reader *reader, const char *path, const char *title, int fd,
			const struct op_selection *selection, struct op_endings *endings,
			struct op_error *error)
{
	if (fd < 0)
		return op_fail_errno(error, "cannot read %s", path);
	OP_GUARD(segment_free)
	struct segment segment = { reader, path, fd, .title = title, .selection = *selection };

	if (load_definitions(&segment, error) || read_chunks(&segment, false, error))
		return -1;
	return account(&segment, endings, error);
}

int op_reader_read_kinds(struct op_reader *reader, int fd, unsigned kinds, struct op_error *error)
{
	OP_GUARD(segment_free)
	struct segment segment = { reader, "a segment", fd, .skipped_kinds = ~kinds };
	int result = load_definitions(&segment, error);

	reader->damaged_definitions |= segment.damaged;
	return result;
}

int op_reader_read_images(struct op_reader *reader, int fd, struct op_error *error)
{
	return op_reader_read_kinds(reader, fd, 1U << OP_IMAGE, error);
}

/* Frees a segment whose descriptor belongs to the caller. */
static void segment_return(struct segment *segment)
{
	segment->fd = -1;
	segment_free(segment);
}

int op_reader_read_recording(struct op_reader *reader, int fd, uint32_t *id, struct op_error *error)
{
	*id = 0;
	for (int attempt = 0; attempt < 2 && !*id; attempt++) {
		OP_GUARD(segment_return)
		struct segment segment = { reader, "a segment", fd,
					   .skipped_kinds = ~(1U << OP_RECORDING),
					   .first_chunk_only = !attempt };

		if (load_definitions(&segment, error))
			return -1;
		*id = op_id_map_get(&segment.ids, OP_RECORDING, 1);
	}
	return 0;
}

int op_segment_summarize(int fd, const char *path, struct op_summary *summary,
			 struct op_error *error)
{
	OP_GUARD(op_reader_free) struct op_reader reader = { 0 };
	OP_GUARD(segment_return) struct segment segment = { &reader, path, .fd = fd };
	uint32_t id;

	if (read_header(&segment, error))
		return -1;
	if (op_summary_read(fd, segment.size, summary))
		return 0;
	if (locate_chunks(&segment, error) || op_reader_read_recording(&reader, fd, &id, error))
		return -1;
	*summary = (struct op_summary){ segment.damaged || !id, .jit_pids = UINT64_MAX };
	op_vec_each(chunk, &segment.chunks)
		op_summary_add(summary, &chunk->header);
	/* The daemon records no waits. */
	if (!id || strcmp(op_catalog_recording(&reader.catalog, id)->tool, OP_DAEMON_TOOL) != 0)
		summary->wait_end = UINT64_MAX;
	return 0;
}

static const struct op_selection everything;

int op_reader_read_segment(struct op_reader *reader, const char *path, struct op_error *error)
{
	OP_GUARD(op_endings_state) struct op_endings endings = { 0 };

	return read_segment(reader, path, NULL, op_open_regular(AT_FDCWD, path, 0, NULL),
			    &everything, &endings, error);
}

int op_reader_read_listed(struct op_reader *reader, const char *path, const struct op_list *names,
			  size_t index, const struct op_selection *selection,
			  struct op_endings *endings, struct op_error *error)
{
	char file[OP_SEGMENT_PATH], title[OP_STEP_TEXT_SIZE];

	snprintf(file, sizeof(file), "%s/%s", path, names->at[index]);
	snprintf(title, sizeof(title), "session %.100s, file %zu of %zu", op_base_name(path),
		 index + 1, names->len);
	int fd = op_open_regular(AT_FDCWD, file, 0, NULL);

	if (fd >= 0 || (errno != ENOENT && errno != EINVAL))
		return read_segment(reader, file, title, fd, selection, endings, error);
	op_warn("warning: %s was skipped: it has gone, or is not a regular file.", file);
	reader->flawed_segments++;
	return 0;
}

int op_reader_read_session(struct op_reader *reader, const char *path, struct op_error *error)
{
	OP_GUARD(op_endings_state) struct op_endings endings = { 0 };
	op_auto_list struct op_list names = { 0 };

	if (op_session_list(AT_FDCWD, path, &names))
		return op_fail_errno(error, "cannot read %s", path);
	for (size_t i = 0; i < names.len; i++)
		if (op_reader_read_listed(reader, path, &names, i, &everything, &endings, error))
			return -1;
	return 0;
}

void op_reader_free(struct op_reader *reader)
{
	op_catalog_free(&reader->catalog);
}
