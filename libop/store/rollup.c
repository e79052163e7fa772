// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Definitions are copied as bytes and keep their IDs, so kinds and fields that this release does
 * not know are carried along, and memory holds only the rows of one bin.
 */
#include "libop/store/rollup.h"

#include <sys/statvfs.h>

#include "libop/base/file.h"
#include "libop/base/map.h"
#include "libop/store/reader.h"

enum {
	MAX_BIN_ROWS = 1 << 18, /* a fuller bin is split in time */
	MAX_CAUSES = 1 << 10,
	DEFINITIONS_CHUNK_SIZE = 1 << 20,
	LAST_KNOWN_COLUMN = 10,
	ROOM_FOR_SAMPLES = 16 << 20,
};

/* The steps return 0, UNFIT, or -1 with errno. */
enum {
	UNFIT = 1
};

/* What the chunks of one bin add up to. */
struct gathering {
	uint64_t index;
	struct op_chunk header;
};

struct roller {
	int session, from, to;
	char temporary[32];
	uint64_t width;
	ZSTD_CCtx *packer;
	ZSTD_DCtx *unpacker;
	struct op_buf stored, payload, made, bytes;
	struct op_samples decoded;

	struct op_buf definitions;
	struct op_samples rows;
	struct op_map losses;
	struct gathering row_bin, loss_bin;

	uint32_t sequence;
	uint64_t size, samples_in, samples_out;
	struct op_summary summary;
	uint64_t old_code_index;
};

static void roller_free(struct roller *roller)
{
	if (roller->to >= 0)
		unlinkat(roller->session, roller->temporary, 0);
	op_close(&roller->from);
	op_close(&roller->to);
	ZSTD_freeCCtx(roller->packer);
	ZSTD_freeDCtx(roller->unpacker);
	op_buf_free(&roller->stored);
	op_buf_free(&roller->payload);
	op_buf_free(&roller->made);
	op_buf_free(&roller->bytes);
	op_buf_free(&roller->definitions);
	op_vec_free(&roller->decoded);
	op_vec_free(&roller->rows);
	op_map_free(&roller->losses);
}

static int fail_with(int code)
{
	errno = code;
	return -1;
}

static int write_bytes(struct roller *roller)
{
	size_t size = roller->bytes.len;

	roller->size += size;
	roller->bytes.len = 0;
	return roller->bytes.failed ? fail_with(ENOMEM)
				    : op_write_all(roller->to, roller->bytes.data, size);
}

/* Empties the payload. */
static int emit(struct roller *roller, struct op_chunk chunk, struct op_buf *payload)
{
	if (!payload->len && !payload->failed)
		return 0;
	chunk.sequence = roller->sequence++;
	chunk.flags &= (uint16_t)~OP_CHUNK_ZSTD;
	op_chunk_encode_tightly(&roller->bytes, chunk, payload,
				op_chunk_stays_plain(&chunk) ? NULL : roller->packer);
	op_summary_add(&roller->summary, &chunk);
	roller->samples_out = op_add_saturated(roller->samples_out, chunk.samples);
	payload->len = 0;
	return write_bytes(roller);
}

static int emit_definitions(struct roller *roller)
{
	return emit(roller, (struct op_chunk){ .type = OP_CHUNK_DEFINITIONS },
		    &roller->definitions);
}

/* A weight of 0 stands for the usual one, so it cannot be added to another. */
static int compare_rows(const void *left, const void *right)
{
	const struct op_sample *first = left, *second = right;
	const struct op_place *a = &first->place, *b = &second->place;

	return OP_COMPARE(a->event, b->event) ?: OP_COMPARE(a->stack, b->stack) ?:
	       OP_COMPARE(a->image, b->image) ?: OP_COMPARE(a->offset, b->offset) ?:
	       OP_COMPARE(a->thread, b->thread) ?: memcmp(a, b, sizeof(*a)) ?:
	       OP_COMPARE(!first->weight, !second->weight);
}

static void merge_rows(struct op_samples *rows)
{
	size_t kept = 0;

	op_vec_sort(rows, compare_rows);
	op_vec_each(row, rows) {
		struct op_sample *last = kept ? &rows->at[kept - 1] : NULL;

		if (last && !compare_rows(last, row)) {
			last->count = op_add_saturated(last->count, row->count);
			last->weight = op_add_saturated(last->weight, row->weight);
		} else {
			rows->at[kept++] = *row;
		}
	}
	rows->len = kept;
}

static uint64_t count_samples(const struct op_samples *rows)
{
	uint64_t total = 0;

	op_vec_each(row, rows)
		total = op_add_saturated(total, row->count);
	return total;
}

static int emit_rows(struct roller *roller)
{
	struct op_samples *rows = &roller->rows;
	struct op_chunk chunk = roller->row_bin.header;

	if (rows->len && emit_definitions(roller))
		return -1;
	merge_rows(rows);
	for (size_t done = 0; done < rows->len; done += OP_MAX_ROWS) {
		struct op_samples part = { rows->at + done,
					   .len = OP_MIN(rows->len - done, (size_t)OP_MAX_ROWS) };

		chunk.samples = count_samples(&part);
		op_samples_encode(&roller->made, &part, true, chunk.first_time, NULL);
		if (emit(roller, chunk, &roller->made))
			return -1;
	}
	rows->len = 0;
	roller->row_bin = (struct gathering){ 0 };
	return 0;
}

static int emit_losses(struct roller *roller)
{
	struct op_chunk chunk = roller->loss_bin.header;

	op_map_each(slot, &roller->losses) {
		op_buf_varint(&roller->made, slot->key);
		op_buf_varint(&roller->made, slot->number);
	}
	op_map_free(&roller->losses);
	roller->loss_bin = (struct gathering){ 0 };
	return emit(roller, chunk, &roller->made);
}

/* By the middle, as reports select a slice. So a range of whole bins reads as it did before. */
static uint64_t bin_of(const struct roller *roller, const struct op_chunk *chunk)
{
	return (chunk->first_time + (chunk->last_time - chunk->first_time) / 2) / roller->width;
}

static void gather(struct gathering *bin, uint64_t index, const struct op_chunk *chunk)
{
	if (!bin->header.type)
		*bin = (struct gathering){ index, *chunk };
	bin->header.first_time = OP_MIN(bin->header.first_time, chunk->first_time);
	bin->header.last_time = OP_MAX(bin->header.last_time, chunk->last_time);
}

static bool has_unknown_column(struct op_cursor in)
{
	op_cursor_varint(&in);
	while (in.left) {
		uint64_t column = op_cursor_varint(&in);

		if (!column || column > LAST_KNOWN_COLUMN)
			return true;
		op_cursor_part(&in, op_cursor_varint(&in));
	}
	return false;
}

static int take_samples(struct roller *roller, const struct op_chunk *chunk, struct op_cursor in)
{
	struct op_samples *rows = &roller->rows, *decoded = &roller->decoded;
	int result = op_samples_decode(in, chunk->first_time, decoded);
	uint64_t index = bin_of(roller, chunk);

	if (result == ENOMEM)
		return fail_with(result);
	if (result || has_unknown_column(in) || count_samples(decoded) != chunk->samples)
		return UNFIT;
	if (!(chunk->flags & OP_CHUNK_BINNED))
		op_summary_add_waits(&roller->summary, decoded);
	/* Their times may decide which generated function they fall in. */
	if (!(chunk->flags & OP_CHUNK_BINNED) || !chunk->first_time)
		return emit_definitions(roller) ?: emit(roller, *chunk, &roller->payload);
	bool full = rows->len + decoded->len > MAX_BIN_ROWS;

	if (full)
		merge_rows(rows);
	if ((index != roller->row_bin.index || (full && rows->len > MAX_BIN_ROWS * 3 / 4)) &&
	    emit_rows(roller))
		return -1;
	gather(&roller->row_bin, index, chunk);
	op_vec_each(row, decoded)
		if (op_vec_push(rows, *row))
			return fail_with(ENOMEM);
	return 0;
}

static int take_losses(struct roller *roller, const struct op_chunk *chunk, struct op_cursor in)
{
	uint64_t index = chunk->first_time ? bin_of(roller, chunk) : UINT64_MAX;

	if (index != roller->loss_bin.index && emit_losses(roller))
		return -1;
	gather(&roller->loss_bin, index, chunk);
	while (in.left && roller->losses.len < MAX_CAUSES) {
		struct op_map_slot *slot = op_map_put(&roller->losses, op_cursor_varint(&in));

		if (!slot)
			return fail_with(ENOMEM);
		slot->number = op_add_saturated(slot->number, op_cursor_varint(&in));
	}
	return in.failed || in.left ? UNFIT : 0;
}

static int take_definitions(struct roller *roller, const struct op_chunk *chunk,
			    struct op_cursor in)
{
	struct op_cursor groups = in;
	bool repeats = in.left && *in.at == OP_RECORDING;

	while (groups.left) {
		if (op_cursor_varint(&groups) == OP_JIT_CODE)
			roller->summary.jit_pids = UINT64_MAX; /* unless the end knows better */
		op_cursor_varint(&groups);
		op_cursor_part(&groups, op_cursor_varint(&groups));
	}
	if (groups.failed)
		return UNFIT;
	/* The second copies must not share a chunk with the first. */
	if ((repeats || roller->definitions.len + in.left > DEFINITIONS_CHUNK_SIZE) &&
	    (emit_definitions(roller) || (repeats && emit_rows(roller))))
		return -1;
	op_buf_put(&roller->definitions, in.at, in.left);
	return chunk->sequence ? 0 : emit_definitions(roller);
}

/* The index of generated code holds no IDs or offsets, so it only moves. */
static int take_code_index(struct roller *roller, const struct op_chunk *chunk, uint64_t at)
{
	if (emit_rows(roller) || emit_losses(roller) || emit_definitions(roller))
		return -1;
	if (chunk->type == OP_CHUNK_CODE_PLACES) {
		roller->old_code_index = at - OP_CHUNK_HEADER_SIZE;
		roller->summary.code_index = roller->size + roller->bytes.len;
	}
	return emit(roller, *chunk, &roller->payload);
}

static int take_end(struct roller *roller, struct op_cursor in)
{
	struct op_summary old = { .jit_pids = roller->summary.jit_pids };
	struct op_cursor start = in;

	op_summary_decode(in, &old);
	op_cursor_varint(&in);
	uint64_t samples = op_cursor_varint(&in);

	op_cursor_string(&in);
	size_t kept = start.left - in.left;

	/* Anything after the summary is a later release's, and may no longer hold. */
	op_summary_encode(&roller->made, &old);
	bool known = in.left <= roller->made.len &&
		     (!old.code_index || old.code_index == roller->old_code_index);

	roller->made.len = 0;
	if (emit_rows(roller) || emit_losses(roller) || emit_definitions(roller))
		return -1;
	if (in.failed || !known || samples == UINT64_MAX || samples != roller->samples_in ||
	    samples != roller->samples_out)
		return UNFIT;
	roller->summary.jit_pids = old.jit_pids;
	roller->summary.bin_width = OP_MAX(old.bin_width, roller->width);
	op_buf_put(&roller->made, start.at, kept);
	op_summary_encode(&roller->made, &roller->summary);
	return emit(roller, (struct op_chunk){ .type = OP_CHUNK_END }, &roller->made);
}

/* `partial` is the header of a last chunk whose bytes are not all there, or else zeroed. */
static int supply_end(struct roller *roller, struct op_chunk partial)
{
	op_auto_buf struct op_buf loss = { 0 }, end = { 0 };

	op_buf_varint(&loss, OP_LOSS_DAMAGE);
	op_buf_varint(&loss, partial.samples);
	op_buf_varint(&end, OP_END_FAILED);
	op_buf_varint(&end, roller->samples_in);
	op_buf_put(&end, OP_CUT_SHORT, sizeof(OP_CUT_SHORT));
	if (loss.failed || end.failed)
		return fail_with(ENOMEM);
	struct op_chunk lost = { OP_CHUNK_LOSSES, .first_time = partial.first_time,
				 .last_time = partial.last_time };
	int result = partial.samples
			     ? take_losses(roller, &lost, op_cursor_over(loss.data, loss.len))
			     : 0;

	return result ?: take_end(roller, op_cursor_over(end.data, end.len));
}

static int take_chunk(struct roller *roller, const struct op_chunk *chunk, uint64_t at)
{
	uint8_t *stored = op_buf_reserve(&roller->stored, chunk->stored_size);

	if (!stored)
		return fail_with(ENOMEM);
	if (op_read_at(roller->from, stored, chunk->stored_size, at))
		return errno == ENODATA ? UNFIT : -1;
	if (chunk->flags & ~(OP_CHUNK_ZSTD | OP_CHUNK_BINNED) ||
	    chunk->first_time > chunk->last_time ||
	    (chunk->samples && chunk->type != OP_CHUNK_SAMPLES) ||
	    !op_chunk_unpack(chunk, stored, &roller->payload, roller->unpacker))
		return roller->payload.failed ? fail_with(ENOMEM) : UNFIT;
	struct op_cursor in = op_cursor_over(roller->payload.data, roller->payload.len);

	roller->samples_in = op_add_saturated(roller->samples_in, chunk->samples);
	switch (chunk->type) {
	case OP_CHUNK_DEFINITIONS:
		return take_definitions(roller, chunk, in);
	case OP_CHUNK_SAMPLES:
		return take_samples(roller, chunk, in);
	case OP_CHUNK_LOSSES:
		return take_losses(roller, chunk, in);
	case OP_CHUNK_CODE_PLACES:
	case OP_CHUNK_CODE_NAMES:
		return take_code_index(roller, chunk, at);
	case OP_CHUNK_END:
		return take_end(roller, in);
	default:
		return UNFIT;
	}
}

/* Unlike a report's reader, this one gives up at the first flaw, unless that is an early end. */
static int convert(struct roller *roller, uint64_t size)
{
	uint8_t header[OP_CHUNK_HEADER_SIZE];
	struct op_chunk chunk = { 0 };
	uint64_t at = OP_SEGMENT_HEADER_SIZE;

	if (size < at || op_read_at(roller->from, header, at, 0) ||
	    op_segment_header_decode(header) != OP_FORMAT_VERSION)
		return UNFIT;
	op_segment_header_encode(&roller->bytes);
	for (uint32_t sequence = 0; chunk.type != OP_CHUNK_END; sequence++) {
		if (size - at < sizeof(header))
			return supply_end(roller, (struct op_chunk){ 0 });
		if (op_read_at(roller->from, header, sizeof(header), at) ||
		    !op_chunk_decode(header, &chunk) || chunk.sequence != sequence)
			return UNFIT;
		if (size - at - sizeof(header) < chunk.stored_size)
			return supply_end(roller, chunk);
		int result = take_chunk(roller, &chunk, at + sizeof(header));

		if (result)
			return result;
		at += sizeof(header) + chunk.stored_size;
	}
	return at == size ? 0 : UNFIT;
}

static int prepare(struct roller *roller, const struct stat *status)
{
	struct statvfs disk;

	/* The recorder must not run out of space on account of this. */
	if (!fstatvfs(roller->from, &disk) && disk.f_blocks &&
	    op_mul_saturated(disk.f_bavail, disk.f_frsize) <
		    (uint64_t)status->st_size + ROOM_FOR_SAMPLES)
		return fail_with(ENOSPC);
	roller->packer = ZSTD_createCCtx();
	roller->unpacker = ZSTD_createDCtx();
	if (!roller->packer || !roller->unpacker)
		return fail_with(ENOMEM);
	snprintf(roller->temporary, sizeof(roller->temporary), OP_ROLLUP_PREFIX "%d.tmp", getpid());
	unlinkat(roller->session, roller->temporary, 0);
	roller->to = openat(roller->session, roller->temporary,
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return roller->to < 0 ? -1 : 0;
}

static int replace(struct roller *roller, const char *name, const struct stat *status)
{
	struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, status->st_mtim };
	struct stat now;

	if (fchown(roller->to, status->st_uid, status->st_gid) ||
	    fchmod(roller->to, status->st_mode & ACCESSPERMS) || futimens(roller->to, times) ||
	    fsync(roller->to))
		return -1;
	if (fstatat(roller->session, name, &now, AT_SYMLINK_NOFOLLOW) ||
	    now.st_ino != status->st_ino || now.st_size != status->st_size)
		return UNFIT;
	if (renameat(roller->session, roller->temporary, roller->session, name))
		return -1;
	op_close(&roller->to);
	return 0;
}

int op_segment_roll_up(int session, const char *name, uint64_t width, struct op_error *error)
{
	OP_GUARD(roller_free) struct roller roller = { session, .to = -1, .width = width };
	struct stat status;

	roller.from = op_open_regular(session, name, O_NOFOLLOW, &status);
	if (roller.from < 0)
		return op_fail_errno(error, "cannot roll up %s", name);
	if (op_segment_is_growing(roller.from))
		return 0;
	int result = prepare(&roller, &status) ?: convert(&roller, (uint64_t)status.st_size);

	if (!result)
		result = roller.size < (uint64_t)status.st_size ? replace(&roller, name, &status)
								: UNFIT;
	return result < 0 ? op_fail_errno(error, "cannot roll up %s", name) : !result;
}
