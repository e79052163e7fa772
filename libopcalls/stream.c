// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes records (doc/calls-format.md) into blocks of the arena. */
#include <linux/futex.h>
#include <sys/prctl.h>

#include "libopcalls/runtime.h"

enum {
	MAX_VARINT = 10,
	/* A time, the head of some values, and a call or a return. The fast path needs no more. */
	RECORD_ROOM = 32,
	PAUSE_MICROSECONDS = 200,
};

#define PATIENCE_NANOSECONDS UINT64_C(10000000000)

static uint8_t *put_number(uint8_t *at, uint64_t value, size_t size)
{
	__builtin_memcpy(at, &value, size);
	return at + size;
}

static uint8_t *put_extended(uint8_t *at, enum op_calls_extended kind, size_t size)
{
	at = put_number(at, kind << OP_CALLS_KIND_BITS | OP_CALLS_EXTENDED, 2);
	return opc_put_varint(at, size);
}

static uint8_t *put_time(uint8_t *at, uint64_t time)
{
	return put_number(put_extended(at, OP_CALLS_TIME, sizeof(time)), time, sizeof(time));
}

/* For a body whose size is not known yet; that takes two bytes, whatever it is. */
static uint8_t *begin_body(uint8_t *at, enum op_calls_extended kind)
{
	return put_extended(at, kind, 0x80);
}

static uint8_t *end_body(uint8_t *body, uint8_t *end)
{
	body[-2] = (uint8_t)(end - body) | 0x80;
	body[-1] = (uint8_t)((end - body) >> 7);
	return end;
}

_Static_assert(OP_CALLS_MAX_LISTED *(4 + MAX_VARINT) + 4 * MAX_VARINT < 1 << 14, "a stack's size");

static void commit(struct track *track, uint8_t *end, uint64_t time)
{
	track->last = time;
	track->cursor = end;
	__atomic_store_n(&track->block->head.cursor, (uintptr_t)end, __ATOMIC_RELEASE);
}

/* What has been written will stay. */
static void pin(struct track *track)
{
	track->pinned = track->last;
	__atomic_store_n(&track->block->head.stable, track->cursor - track->block->records,
			 __ATOMIC_RELEASE);
}

static uint8_t *put_stack(uint8_t *at, const struct track *track, enum op_calls_stack_cause cause)
{
	const struct frame *frame = track->top, *first = track->fibre->frames + 1;
	size_t depth = (size_t)(frame + 1 - first), listed = 0;
	uint8_t *body = begin_body(at, OP_CALLS_STACK);

	if (opc.settings.has_filters)
		for (const struct frame *each = first; each <= track->top; each++)
			depth -= !!(each->flags & FRAME_HIDDEN);
	for (; frame >= first && listed < OP_CALLS_MAX_LISTED; frame--)
		listed += !(frame->flags & FRAME_HIDDEN);
	at = opc_put_varint(opc_put_varint(body, cause), track->fibre->id);
	at = opc_put_varint(opc_put_varint(at, depth), listed);
	while (++frame <= track->top)
		if (!(frame->flags & FRAME_HIDDEN))
			at = opc_put_varint(opc_put_varint(at, frame->symbol->id),
					    track->last - OPC_MIN(frame->time, track->last));
	return end_body(body, at);
}

void opc_submit(struct track *track)
{
	struct opc_arena *arena = opc.arena;

	if (!track->block)
		return;
	uint64_t mask = opc_mask();

	__atomic_add_fetch(&arena->blocks_full, 1, __ATOMIC_RELAXED);
	__atomic_store_n(&arena->states[track->block - arena->blocks], OPC_FULL, __ATOMIC_RELEASE);
	track->block = NULL;
	track->cursor = track->limit = NULL;
	opc_unmask(mask);
}

static void begin_block(struct track *track, struct opc_block *block)
{
	const struct thread *thread = track->thread;

	if (!track->stream)
		track->stream = __atomic_add_fetch(&opc.arena->streams, 1, __ATOMIC_RELAXED);
	if (track->number) /* a brief task needs only a page */
		opc_populate(block, sizeof(*block));
	block->head = (struct opc_block_head){ .base = (uintptr_t)block->records,
					       .first_time = track->last,
					       .stream = track->stream,
					       .number = track->number++,
					       .tid = thread->tid,
					       .level = track->level,
					       .process = thread->process };
	opc_syscall(SYS_prctl, PR_GET_NAME, block->head.task_name);
	uint8_t *at = put_time(block->records, track->last);

	if (track->lost) {
		uint8_t *body = begin_body(at, OP_CALLS_LOSS);

		at = end_body(body, opc_put_varint(body, track->lost));
		track->cause = OP_STACK_AFTER_GAP;
	}
	if (track->level == OP_LEVEL_PROGRAM)
		at = put_stack(at, track, track->cause);
	track->cause = OP_STACK_AT_START;
	track->lost = 0;
	track->block = block;
	track->limit = (uint8_t *)(block + 1) - RECORD_ROOM;
	commit(track, at, track->last);
	pin(track);
}

static bool take_block(struct track *track)
{
	struct opc_arena *arena = opc.arena;
	uint32_t index = 0, used = __atomic_load_n(&arena->blocks_used, __ATOMIC_RELAXED);

	if ((int32_t)__atomic_load_n(&arena->blocks_full, __ATOMIC_RELAXED) >= OPC_MAX_FULL)
		return false;
	uint64_t mask = opc_mask();

	for (; index < OPC_BLOCKS; index++) {
		uint32_t state = __atomic_load_n(&arena->states[index], __ATOMIC_RELAXED);

		if (state == OPC_FREE &&
		    __atomic_compare_exchange_n(&arena->states[index], &state, OPC_TAKEN, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			break;
	}
	if (index < OPC_BLOCKS) {
		while (used <= index &&
		       !__atomic_compare_exchange_n(&arena->blocks_used, &used, index + 1, false,
						    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			;
		begin_block(track, &arena->blocks[index]);
		__atomic_store_n(&arena->states[index], OPC_LIVE, __ATOMIC_RELEASE);
	}
	opc_unmask(mask);
	return index < OPC_BLOCKS;
}

/* A robust mutex begins with its futex, which names the owner for as long as that lives. */
static bool has_recorder(void)
{
	return __atomic_load_n((uint32_t *)&opc.arena->life, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

/* A thread that has waited in vain does not wait again until it has had a block. */
static bool await_block(struct track *track)
{
	for (uint64_t since = 0; has_recorder(); opc_sleep(PAUSE_MICROSECONDS)) {
		if (take_block(track))
			return true;
		since = since ?: opc_nanoseconds();
		if (track->lost || opc_nanoseconds() - since > PATIENCE_NANOSECONDS)
			return false;
	}
	opc.state = OPC_STOPPED;
	return false;
}

/* Where to write a record with so many bytes of values, or NULL. */
static uint8_t *find_room(struct track *track, size_t size)
{
	if (track->block && track->cursor + size < track->limit)
		return track->cursor;
	opc_submit(track);
	return await_block(track) ? track->cursor : NULL;
}

static void lose(struct track *track, uint64_t now)
{
	track->lost++;
	track->pinned = track->last = now;
	opc_count_loss(OP_LOST_RECORDS);
}

static uint8_t *put_values(uint8_t *at, const struct track *track, const struct values *values)
{
	if (!values->count)
		return at;
	uint8_t *body = begin_body(at, OP_CALLS_VALUES);

	return end_body(body, opc_put_values(body, track->thread, values));
}

static uint8_t *put_head(uint8_t *at, const struct track *track, unsigned kind, uint64_t now)
{
	if (now - track->last > OP_CALLS_MAX_DELTA)
		return put_number(put_time(at, now), kind, 2);
	return put_number(at, (now - track->last) << OP_CALLS_KIND_BITS | kind, 2);
}

/* The counters of two CPUs can differ by a little. */
static uint64_t not_before_last(const struct track *track, uint64_t time)
{
	return OPC_MAX(time, track->last);
}

void opc_put_call(struct track *track, struct frame *frame, const struct values *values)
{
	uint8_t *at = find_room(track, (size_t)values->count * MAX_VALUE_SIZE);
	uint32_t id = frame->symbol->id;

	frame->mark = at;
	frame->mark_time = track->last;
	if (at)
		at = put_values(at, track, values);
	frame->time = not_before_last(track, opc_ticks());
	if (!at) {
		lose(track, frame->time);
		return;
	}
	if (id <= UINT16_MAX)
		at = put_number(put_head(at, track, OP_CALLS_CALL, frame->time), id, 2);
	else
		at = put_number(put_head(at, track, OP_CALLS_WIDE_CALL, frame->time), id, 4);
	commit(track, at, frame->time);
}

void opc_put_return(struct track *track, enum op_calls_extended how, uint64_t now,
		    const struct values *values)
{
	const struct frame *frame = track->top;

	now = not_before_last(track, now);
	if (now - frame->time < opc.settings.min_ticks && frame->time > track->pinned &&
	    track->block) {
		commit(track, frame->mark, frame->mark_time);
		__atomic_store_n(&track->block->head.rewinds, track->block->head.rewinds + 1,
				 __ATOMIC_RELAXED);
		__atomic_thread_fence(__ATOMIC_RELEASE);
		return;
	}
	uint8_t *at = find_room(track, (size_t)values->count * MAX_VALUE_SIZE);

	if (!at) {
		lose(track, now);
		return;
	}
	if (how)
		at = put_extended(now == track->last ? at : put_time(at, now), how, 0);
	else
		at = put_head(put_values(at, track, values), track, OP_CALLS_RETURN, now);
	commit(track, at, now);
	pin(track);
}

/* The track is on its new fibre already, and so a new block would begin with that one's stack. */
void opc_put_switch(struct track *track)
{
	size_t listed = OPC_MIN((size_t)(track->top - track->fibre->frames), OP_CALLS_MAX_LISTED);

	track->last = not_before_last(track, opc_ticks());
	if (!track->block || track->cursor + (listed + 4) * 2 * MAX_VARINT >= track->limit) {
		if (track->cause == OP_STACK_AT_START)
			track->cause = OP_STACK_SWITCHED;
		opc_submit(track);
		await_block(track);
		return;
	}
	commit(track, put_stack(put_time(track->cursor, track->last), track, OP_STACK_SWITCHED),
	       track->last);
	pin(track);
}

void opc_put_exit(struct track *track)
{
	uint64_t now = not_before_last(track, opc_ticks());
	uint8_t *at = track->stream ? find_room(track, 0) : NULL;

	if (at)
		commit(track, put_extended(put_time(at, now), OP_CALLS_EXIT, 0), now);
}
