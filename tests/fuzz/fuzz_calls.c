// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A call trace, read as it is, and then with its sizes and checksums put right. That copy goes
 * through one of the verbs, and report's tight loop must agree with the general walk.
 */
#include <zlib.h>

#include "libop/base/verbs.h"
#include "tests/fuzz/surroundings.h"
#include "utils/calls/verbs.h"
#include "utils/calls/view.h"

#define CHUNK_MAGIC "\xc7OPc"

enum {
	MAGIC_SIZE = 4,
	TIMES_AND_STREAM = 3 * sizeof(uint64_t),
};

/* `in` follows the magic. Packed bytes stay packed. */
static void mend_chunk(struct op_buf *out, struct op_cursor in, uint32_t sequence)
{
	size_t start = out->len;
	uint16_t type = op_cursor_u16(&in), flags = op_cursor_u16(&in);

	op_cursor_u64(&in);
	uint32_t size = op_cursor_u32(&in);

	op_cursor_u32(&in);
	const uint8_t *rest = op_cursor_take(&in, TIMES_AND_STREAM);

	op_cursor_u32(&in);
	if (in.failed)
		return;
	op_buf_put(out, CHUNK_MAGIC, MAGIC_SIZE);
	op_buf_le(out, type, 2);
	op_buf_le(out, flags, 2);
	op_buf_le(out, sequence, 4);
	op_buf_le(out, in.left, 4);
	op_buf_le(out, flags & OP_CHUNK_ZSTD ? size : in.left, 4);
	op_buf_le(out, crc32_z(0, in.at, in.left), 4);
	op_buf_put(out, rest, TIMES_AND_STREAM);
	FUZZ_CHECK(!out->failed);
	op_buf_le(out, crc32_z(0, out->data + start, out->len - start), 4);
	op_buf_put(out, in.at, in.left);
}

/* A chunk reaches from its magic to the next. */
static int mended_file(const uint8_t *data, size_t size)
{
	const uint8_t *end = data + size, *next = memmem(data, size, CHUNK_MAGIC, MAGIC_SIZE);
	op_auto_buf struct op_buf out = { 0 };

	op_file_header_encode(&out, OP_CALLS_MAGIC, OP_CALLS_VERSION);
	for (uint32_t sequence = 0; next; sequence++) {
		const uint8_t *at = next + MAGIC_SIZE;

		next = memmem(at, (size_t)(end - at), CHUNK_MAGIC, MAGIC_SIZE);
		mend_chunk(&out, op_cursor_over(at, (size_t)((next ?: end) - at)), sequence);
	}
	return fuzz_file(out.data, out.len);
}

static void run(op_verb_fn *verb, int fd, char *option, char *other)
{
	char *argv[] = { "verb", "-d", (char *)fuzz_path(fd), option, other, NULL };
	FILE *out = stdout, *messages = stderr;
	struct op_error error;
	int status;

	stdout = stderr = fuzz_output();
	verb(3 + !!option + !!other, argv, &status, &error);
	stdout = out;
	stderr = messages;
}

struct totals {
	uint64_t calls, self;
};

static int add_event(void *context, const struct op_call_event *event, struct op_error *error)
{
	struct totals *totals = context;

	(void)error;
	if (event->kind != OP_CALL_LEAVE)
		return 0;
	FUZZ_CHECK(event->self <= event->duration && event->duration <= OP_CALLS_MAX_TIME);
	totals->calls += op_call_counts(event);
	totals->self = op_add_saturated(totals->self, event->self);
	return 0;
}

/* The walks may differ if two threads run on one fibre at once, which no program can do. */
static bool has_rivals(const struct op_calls_reader *reader)
{
	op_vec_each(stream, &reader->streams)
		for (const struct op_calls_stream *other = reader->streams.at; other < stream;
		     other++)
			if (other->process == stream->process && other->tid != stream->tid)
				return true;
	return false;
}

static void compare_walks(int fd)
{
	OP_GUARD(view_free) struct view general = { 0 }, tight = { 0 };
	struct totals events = { 0 }, sums = { 0 };
	struct op_error error;

	if (op_calls_open(&general.reader, fuzz_path(fd), &error) ||
	    op_calls_open(&tight.reader, fuzz_path(fd), &error) ||
	    view_walk(&general, add_event, &events, &error) ||
	    view_walk(&tight, NULL, NULL, &error))
		return;
	op_vec_each(function, &tight.functions.all) {
		sums.calls += (*function)->sums.calls;
		sums.self += (*function)->sums.each_self.sum + (*function)->sums.other_self;
	}
	FUZZ_CHECK(has_rivals(&general.reader) || events.self == UINT64_MAX ||
		   (sums.calls == events.calls && sums.self == events.self));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct {
		op_verb_fn *verb;
		char *option, *other;
	} commands[] = {
		{ opcalls_info, NULL, NULL },
		{ opcalls_report, "--avg-self", NULL },
		{ opcalls_report, "--task", NULL },
		{ opcalls_replay, "-f+time,delta,elapsed,task,module", NULL },
		{ opcalls_replay, "-t100ns", "-Nfind" },
		{ opcalls_graph, "-D3", NULL },
		{ opcalls_graph, "--no-libcall", "a." },
		{ opcalls_export, "--format=folded", "-Fmain" },
		{ opcalls_export, "--format=svg", NULL },
		{ opcalls_export, "--format=trace-json", "-t10ns" },
	};
	op_auto_close int raw = fuzz_file(data, size), fd = mended_file(data, size);
	size_t chosen = crc32_z(0, data, size) % OP_COUNT(commands);

	fuzz_keep_quiet();
	run(opcalls_info, raw, NULL, NULL);
	compare_walks(fd);
	run(commands[chosen].verb, fd, commands[chosen].option, commands[chosen].other);
	return 0;
}
