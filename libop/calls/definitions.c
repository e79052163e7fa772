// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads the definitions of a call trace, and looks them up. Of two with one ID the first counts. */
#include "libop/calls/reader.h"

/* What a loader returns. */
enum outcome {
	LOADED,
	DAMAGED,
	NO_MEMORY,
	TOO_MANY,
};

static uint32_t index_of(const struct op_map *ids, uint64_t id)
{
	const struct op_map_slot *slot = op_map_find(ids, id);

	return slot ? (uint32_t)slot->number : 0;
}

static enum outcome bind_id(struct op_map *ids, uint64_t id, size_t index, size_t limit)
{
	if (ids->len >= limit)
		return TOO_MANY;
	struct op_map_slot *slot = op_map_put(ids, id);

	if (!slot)
		return NO_MEMORY;
	slot->number = index;
	return LOADED;
}

static uint32_t small_number(struct op_cursor *in)
{
	uint64_t value = op_cursor_varint(in);

	if (value > UINT32_MAX)
		op_cursor_fail(in);
	return (uint32_t)value;
}

static uint64_t time_of(struct op_cursor *in)
{
	uint64_t value = op_cursor_varint(in);

	if (value > OP_CALLS_MAX_TIME)
		op_cursor_fail(in);
	return value;
}

/* NULL without memory. */
static const char *text_of(struct op_calls_reader *reader, struct op_cursor *in)
{
	const char *text = op_cursor_string(in);
	uint32_t id = op_pool_add(&reader->texts, text, strnlen(text, OP_CALLS_MAX_TEXT));

	return id ? op_pool_get(&reader->texts, id)->bytes : NULL;
}

static enum outcome load_fact(struct op_calls_reader *reader, struct op_cursor *in)
{
	const struct {
		const char *key, **text;
		uint64_t *number;
	} facts[] = {
		{ "command", &reader->command, NULL }, { "host", &reader->host, NULL },
		{ "machine", &reader->machine, NULL }, { "filters", &reader->filters, NULL },
		{ "started", NULL, &reader->started }, { "min-time", NULL, &reader->min_time },
		{ "ring", NULL, &reader->ring },       { "snapshot", NULL, &reader->snapshot },
	};
	const char *key = op_cursor_string(in), *value = text_of(reader, in);

	if (!value || in->failed)
		return value ? DAMAGED : NO_MEMORY;
	for (size_t i = 0; i < OP_COUNT(facts); i++) {
		if (strcmp(key, facts[i].key) != 0)
			continue;
		if (facts[i].text)
			*facts[i].text = value;
		else if (!op_parse_number(value, OP_CALLS_MAX_TIME, facts[i].number))
			return DAMAGED;
	}
	return LOADED;
}

static enum outcome load_note(struct op_calls_reader *reader, struct op_cursor *in)
{
	const char *note = op_cursor_string(in);

	if (in->failed)
		return DAMAGED;
	if (reader->notes.entries.len >= OP_CALLS_MAX_NOTES)
		note = "The trace has further notes.";
	return op_pool_string(&reader->notes, note) ? LOADED : NO_MEMORY;
}

static enum outcome load_clock(struct op_calls_reader *reader, struct op_cursor *in)
{
	uint64_t ticks = time_of(in), ns = time_of(in);

	if (in->failed)
		return DAMAGED;
	return op_ticks_add(&reader->ticks, (struct op_moment){ ticks, ns }) ? NO_MEMORY : LOADED;
}

static enum outcome load_image(struct op_calls_reader *reader, struct op_cursor *in)
{
	uint32_t id = small_number(in), known = index_of(&reader->image_ids, id);
	struct op_calls_image image = { .coverage = op_cursor_varint(in) };

	image.path = text_of(reader, in);
	image.identity = text_of(reader, in);
	if (in->failed || !id)
		return DAMAGED;
	if (known) {
		reader->images.at[known - 1].coverage |= image.coverage;
		return LOADED;
	}
	if (!image.path || !image.identity || op_vec_push(&reader->images, image))
		return NO_MEMORY;
	return bind_id(&reader->image_ids, id, reader->images.len, OP_CALLS_MAX_DEFINED);
}

static enum outcome load_symbols(struct op_calls_reader *reader, struct op_cursor *in)
{
	uint32_t image = small_number(in);
	uint64_t id = small_number(in), count = op_cursor_varint(in);
	enum outcome outcome = LOADED;

	for (; count && !outcome; count--, id++) {
		struct op_calls_symbol symbol = { .image = image };

		symbol.flags = (uint32_t)op_cursor_varint(in);
		symbol.shape = small_number(in);
		symbol.name = text_of(reader, in);
		if (in->failed || !id)
			return DAMAGED;
		if (op_map_find(&reader->symbol_ids, id))
			continue;
		if (!symbol.name || op_vec_push(&reader->symbols, symbol))
			return NO_MEMORY;
		outcome = bind_id(&reader->symbol_ids, id, reader->symbols.len - 1,
				  OP_CALLS_MAX_SYMBOLS);
	}
	return in->failed ? DAMAGED : outcome;
}

static enum outcome load_shape(struct op_calls_reader *reader, struct op_cursor *in)
{
	uint32_t id = small_number(in);

	if (in->failed)
		return DAMAGED;
	if (op_map_find(&reader->shape_ids, id))
		return LOADED;
	uint32_t text = op_pool_add(&reader->texts, in->at, in->left);

	return text ? bind_id(&reader->shape_ids, id, text, OP_CALLS_MAX_DEFINED) : NO_MEMORY;
}

static enum outcome load_process(struct op_calls_reader *reader, struct op_cursor *in)
{
	uint32_t id = small_number(in), index = (uint32_t)reader->processes.len;
	struct op_calls_process process = { .pid = small_number(in), .session = index };

	process.parent = index_of(&reader->process_ids, op_cursor_varint(in));
	process.origin = small_number(in);
	process.start = time_of(in);
	process.program = text_of(reader, in);
	if (in->failed || !id)
		return DAMAGED;
	if (op_map_find(&reader->process_ids, id))
		return LOADED;
	if (process.parent && process.origin != OP_ORIGIN_EXEC)
		process.session = reader->processes.at[process.parent].session;
	if (!process.program || op_vec_push(&reader->processes, process))
		return NO_MEMORY;
	return bind_id(&reader->process_ids, id, index, OP_CALLS_MAX_DEFINED);
}

static enum outcome find_stream(struct op_calls_reader *reader, uint64_t id,
				struct op_calls_stream **stream)
{
	uint32_t known = index_of(&reader->stream_ids, id);

	*stream = known ? &reader->streams.at[known - 1] : op_vec_add(&reader->streams);
	if (known || !*stream)
		return known ? LOADED : NO_MEMORY;
	(*stream)->first_time = OP_CALLS_MAX_TIME;
	return bind_id(&reader->stream_ids, id, reader->streams.len, OP_CALLS_MAX_DEFINED);
}

static enum outcome load_stream(struct op_calls_reader *reader, struct op_cursor *in)
{
	uint32_t id = small_number(in), process = small_number(in);
	uint32_t tid = small_number(in), level = small_number(in);
	struct op_calls_stream *stream;

	if (in->failed)
		return DAMAGED;
	enum outcome outcome = find_stream(reader, id, &stream);

	if (outcome || stream->is_defined)
		return outcome;
	stream->process = index_of(&reader->process_ids, process);
	stream->tid = tid;
	stream->level = level;
	stream->is_defined = true;
	return LOADED;
}

static enum outcome load_name(struct op_calls_reader *reader, struct op_cursor *in)
{
	struct op_calls_name name = { small_number(in), .arrival = (uint32_t)reader->names.len };

	name.time = time_of(in);
	name.name = text_of(reader, in);
	if (in->failed)
		return DAMAGED;
	return !name.name || op_vec_push(&reader->names, name) ? NO_MEMORY : LOADED;
}

static enum outcome load_ending(struct op_calls_reader *reader, struct op_cursor *in)
{
	uint32_t index = index_of(&reader->process_ids, op_cursor_varint(in));
	struct op_calls_process *process = &reader->processes.at[index];
	uint32_t how = small_number(in), status = small_number(in);
	uint64_t time = time_of(in);

	if (in->failed)
		return DAMAGED;
	if (index && (!process->how || process->how == OP_ENDED_SOMEHOW)) {
		process->how = how;
		process->status = status;
		process->end = time;
	}
	return LOADED;
}

static enum outcome load_loss(struct op_calls_reader *reader, struct op_cursor *in)
{
	uint64_t cause = op_cursor_varint(in), count = op_cursor_varint(in);

	if (cause < OP_LOST_CAUSES)
		reader->losses[cause] = OP_MAX(reader->losses[cause], count);
	return in->failed ? DAMAGED : LOADED;
}

static int explain(const struct op_calls_reader *reader, enum outcome outcome,
		   struct op_error *error)
{
	if (outcome == TOO_MANY)
		return op_fail(error, E2BIG,
			       "%s passes the limit of %d symbols, or of %d images, shapes, "
			       "processes or streams",
			       reader->path, OP_CALLS_MAX_SYMBOLS, OP_CALLS_MAX_DEFINED);
	return outcome == NO_MEMORY ? op_fail_memory(error) : 0;
}

int op_calls_define(struct op_calls_reader *reader, struct op_cursor payload,
		    struct op_error *error)
{
	static enum outcome (*const loaders[])(struct op_calls_reader *, struct op_cursor *) = {
		[OP_DEFINE_FACT] = load_fact,	    [OP_DEFINE_NOTE] = load_note,
		[OP_DEFINE_CLOCK] = load_clock,	    [OP_DEFINE_IMAGE] = load_image,
		[OP_DEFINE_SYMBOLS] = load_symbols, [OP_DEFINE_SHAPE] = load_shape,
		[OP_DEFINE_PROCESS] = load_process, [OP_DEFINE_STREAM] = load_stream,
		[OP_DEFINE_NAME] = load_name,	    [OP_DEFINE_ENDING] = load_ending,
		[OP_DEFINE_LOSS] = load_loss,
	};

	while (payload.left) {
		uint64_t kind = op_cursor_varint(&payload);
		struct op_cursor body = op_cursor_part(&payload, op_cursor_varint(&payload));
		enum outcome outcome = body.failed ? DAMAGED : LOADED;

		if (!outcome && kind < OP_COUNT(loaders) && loaders[kind])
			outcome = loaders[kind](reader, &body);
		reader->damages += outcome == DAMAGED;
		if (explain(reader, outcome, error))
			return -1;
	}
	return 0;
}

struct op_calls_stream *op_calls_stream_of(struct op_calls_reader *reader, uint64_t id,
					   struct op_error *error)
{
	struct op_calls_stream *stream;

	return explain(reader, find_stream(reader, id, &stream), error) ? NULL : stream;
}

struct op_calls_symbol *op_calls_symbol_of(const struct op_calls_reader *reader, uint64_t id)
{
	return &reader->symbols.at[index_of(&reader->symbol_ids, id)];
}

const char *op_calls_module_of(const struct op_calls_reader *reader,
			       const struct op_calls_symbol *symbol)
{
	uint32_t known = index_of(&reader->image_ids, symbol->image);

	if (symbol->flags & (OP_CALLS_IS_SCHEDULING | OP_CALLS_IS_KERNEL))
		return symbol->flags & OP_CALLS_IS_SCHEDULING ? "[event]" : "[kernel]";
	return known ? op_base_name(reader->images.at[known - 1].path) : "[unknown]";
}

const char *op_calls_task_name(const struct op_calls_reader *reader, uint32_t process, uint32_t tid,
			       uint64_t time)
{
	const struct op_calls_process *owner = &reader->processes.at[process];
	const struct op_calls_name *names = reader->names.at;
	size_t low = 0, high = reader->names.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (names[middle].tid < tid ||
		    (names[middle].tid == tid && names[middle].time <= time))
			low = middle + 1;
		else
			high = middle;
	}
	return low && names[low - 1].tid == tid ? names[low - 1].name
						: op_base_name(owner->program);
}
