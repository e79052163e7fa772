// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/reader.h"

static bool precedes(const struct op_trace_stream *a, const struct op_trace_stream *b)
{
	return a->next.time != b->next.time ? a->next.time < b->next.time : a < b;
}

static void sink(struct op_trace_reader *reader, size_t at)
{
	struct op_trace_stream **heap = reader->heap.at;

	for (size_t child; (child = 2 * at + 1) < reader->heap.len; at = child) {
		struct op_trace_stream *parent = heap[at];

		if (child + 1 < reader->heap.len && precedes(heap[child + 1], heap[child]))
			child++;
		if (precedes(parent, heap[child]))
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

static int advance(struct op_trace_reader *reader, struct op_trace_stream *stream,
		   struct op_error *error)
{
	if (op_trace_stream_advance(stream, error))
		return -1;
	reader->gaps[stream->next.instance].open += stream->gap != OP_TRACE_EVENT;
	return 0;
}

int op_trace_reader_init(struct op_trace_reader *reader, struct op_trace_file *file,
			 struct op_error *error)
{
	*reader = (struct op_trace_reader){
		.file = file,
		.streams = calloc(file->extents.len + 1, sizeof(*reader->streams)),
		.gaps = calloc(file->instances.len, sizeof(*reader->gaps)),
	};
	if (!reader->streams || !reader->gaps)
		return op_fail_memory(error);
	for (uint32_t i = 0; i < file->extents.len; i++) {
		op_trace_stream_init(&reader->streams[i], file, i, &reader->memory);
		if (advance(reader, &reader->streams[i], error))
			return -1;
		if (op_vec_push(&reader->heap, &reader->streams[i]))
			return op_fail_memory(error);
	}
	for (size_t i = reader->heap.len / 2; i--;)
		sink(reader, i);
	return 0;
}

/* The kernel's list of names is short, but the scheduler's events name the tasks they concern. */
static int learn_names(struct op_trace_names *names, const struct op_trace_record *record)
{
	const struct op_trace_type *type = record->type;

	if (type->role != OP_ROLE_SWITCH && type->role != OP_ROLE_WAKEUP)
		return 0;
	if (op_trace_names_add_task(names, (uint32_t)op_trace_known(record, OP_NEXT_TASK),
				    op_trace_text(record, type->known[OP_NEXT_NAME])))
		return -1;
	if (type->role == OP_ROLE_WAKEUP)
		return 0;
	return op_trace_names_add_task(names, (uint32_t)op_trace_known(record, OP_PREVIOUS_TASK),
				       op_trace_text(record, type->known[OP_PREVIOUS_NAME]));
}

static void take_gap(struct op_trace_reader *reader, struct op_trace_stream *stream)
{
	struct op_trace_gaps *gaps = &reader->gaps[stream->next.instance];

	reader->record = (struct op_trace_record){
		.kind = stream->gap,
		.time = stream->next.time,
		.instance = stream->next.instance,
		.cpu = stream->next.cpu,
		.stream = stream->next.stream,
		.lost = stream->count_is_unknown ? 0 : stream->lost,
	};
	stream->gap = OP_TRACE_EVENT;
	if (stream->has_event) {
		gaps->open--;
		gaps->closed++;
		gaps->last_closed_at = stream->next.time;
	}
}

int op_trace_read(struct op_trace_reader *reader, const struct op_trace_record **record,
		  struct op_error *error)
{
	struct op_trace_names *names = &reader->file->names;

	*record = NULL;
	if (reader->must_advance) {
		reader->must_advance = false;
		if (advance(reader, reader->heap.at[0], error))
			return -1;
		sink(reader, 0);
	}
	while (reader->heap.len) {
		struct op_trace_stream *stream = reader->heap.at[0];

		if (stream->gap) {
			take_gap(reader, stream);
			*record = &reader->record;
			return 0;
		}
		if (stream->has_event) {
			stream->next.task_name = op_trace_task_name(names, stream->next.task);
			reader->must_advance = true;
			*record = &stream->next;
			return learn_names(names, *record) ? op_fail_memory(error) : 0;
		}
		reader->heap.at[0] = reader->heap.at[--reader->heap.len];
		sink(reader, 0);
	}
	return 0;
}

void op_trace_reader_free(struct op_trace_reader *reader)
{
	for (size_t i = 0; reader->streams && i < reader->file->extents.len; i++)
		op_buf_free(&reader->streams[i].block);
	free(reader->streams);
	free(reader->gaps);
	op_vec_free(&reader->heap);
	*reader = (struct op_trace_reader){ 0 };
}
