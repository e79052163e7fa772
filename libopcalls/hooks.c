// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the open calls of a track as the program enters and leaves functions. */
#include <unwind.h>

#include "libopcalls/runtime.h"

enum {
	MAX_PROLOGUE = 64,
	SAVED_REGISTERS = 7,
	MAX_ALIGNMENT = 8192,
	CHECKED_ESTIMATES = 8,
};

static const struct values no_values;

static bool has_calls(const struct track *track)
{
	return track->top > track->fibre->frames;
}

static struct values values_of(const struct opc_symbol *symbol, const struct registers *registers,
			       uintptr_t slot, bool results)
{
	const struct opc_captures *all = (const void *)((const char *)symbol + symbol->captures);

	if (!symbol->captures || !registers)
		return no_values;
	return (struct values){ all->at + (results ? all->arguments : 0),
				results ? all->results : all->arguments, registers, slot, results };
}

static void pop(struct track *track, enum op_calls_extended how, uint64_t now,
		const struct values *values)
{
	if (!(track->top->flags & FRAME_HIDDEN))
		opc_put_return(track, how, now, values);
	opc_barrier();
	track->top--;
}

static void pop_unseen(struct track *track, uint64_t now)
{
	pop(track, track->top->flags & FRAME_ESTIMATED ? OP_CALLS_ESTIMATED : OP_CALLS_UNWOUND, now,
	    &no_values);
}

void opc_unwind(struct track *track, uintptr_t position)
{
	for (uint64_t now = 0;
	     has_calls(track) && opc_is_deeper(track->thread, track->top->slot, position);) {
		now = now ?: opc_ticks();
		track->fibre->skipped = 0;
		pop_unseen(track, now);
	}
}

/* The outermost of the last few estimated calls whose return address has been overwritten. */
static const struct frame *find_returned(const struct track *track, uintptr_t position)
{
	const struct frame *frame = track->top, *returned = NULL;

	for (int i = 0; i < CHECKED_ESTIMATES && frame->flags & FRAME_ESTIMATED; i++, frame--) {
		/* Another fibre's bounds may be out of date. */
		bool is_mapped = track->fibre == &track->thread->own
					 ? opc_fibre_holds(track->fibre, frame->slot)
					 : frame->slot / OPC_PAGE == position / OPC_PAGE;

		if (is_mapped && *(const uintptr_t *)opc_pointer(frame->slot) != frame->caller)
			returned = frame;
	}
	return returned;
}

/*
 * A function that reports its own return may have been inlined, and then its position says little.
 * After a tail call, the slot is shared with calls that are still open.
 */
static void settle(struct track *track, uintptr_t position, bool is_tail_call)
{
	uint64_t now = 0;

	while (has_calls(track)) {
		const struct frame *top = track->top;
		bool is_over = top->slot == position
				       ? !is_tail_call
				       : opc_is_deeper(track->thread, top->slot, position);

		if (top->flags & FRAME_EXPLICIT || (!is_over && !find_returned(track, position)))
			break;
		now = now ?: opc_ticks();
		pop_unseen(track, now);
	}
}

void opc_settle(struct track *track, uintptr_t position)
{
	settle(track, position, false);
}

void opc_unhook(struct track *track, uintptr_t *slot)
{
	if (!opc_is_stub(*slot))
		return;
	*slot = opc_site_of(*slot)->caller;
	if (!track)
		return;
	for (struct frame *frame = track->top; frame->slot == (uintptr_t)slot; frame--) {
		frame->flags |= FRAME_ESTIMATED;
		frame->caller = *slot;
	}
}

/* Applies -F, -N and -D to a call within the track's innermost. */
static void filter(const struct track *track, struct frame *frame)
{
	const struct frame *host = track->top;
	uint32_t budget = frame->symbol->flags & OPC_CHOSEN ? opc.settings.budget : host->budget;

	if (host->flags & FRAME_MUTED || frame->symbol->flags & OPC_MUTED)
		frame->flags |= FRAME_HIDDEN | FRAME_MUTED;
	else if (!budget)
		frame->flags |= FRAME_HIDDEN;
	else
		frame->budget = budget - 1;
}

static bool push(struct track *track, struct frame *frame, const struct values *values)
{
	if (track->top == track->last_frame && !opc_grow_frames(track)) {
		opc_count_loss(OP_LOST_TOO_DEEP);
		return false;
	}
	if (!(frame->flags & FRAME_HIDDEN))
		opc_put_call(track, frame, values);
	track->top[1] = *frame;
	opc_barrier();
	track->top++;
	return true;
}

/* GCC saves the static chain of a nested function around the call: "push %r10 ... pop %r10". */
static bool saves_chain(const uint8_t *pc)
{
	return pc[0] == 0x41 && pc[1] == 0x5a;
}

/* GCC aligns some frames, and begins them with a copy: "push -8(%reg); push %rbp". */
static bool copies_return_address(const uint8_t *pc, const struct opc_symbol *symbol)
{
	size_t reach = OPC_MIN(MAX_PROLOGUE, symbol->size);

	for (const uint8_t *at = pc - 4; at > pc - reach; at--) {
		if (at[0] == 0x55 && at[1] == 0x48 && at[2] == 0x89 && at[3] == 0xe5)
			return at[-3] == 0xff && (at[-2] & 0xf8) == 0x70 && at[-1] == 0xf8;
	}
	return false;
}

/* Such a function saves, below its frame pointer, the address past the true slot. */
static uintptr_t *find_true_slot(uintptr_t *copy, const struct registers *registers)
{
	for (const uintptr_t *saved = copy - 2;
	     saved > copy - 2 - SAVED_REGISTERS && saved > &registers->pc; saved--) {
		uintptr_t *slot = opc_pointer(*saved - sizeof(*slot));

		if (slot > copy && (uintptr_t)slot - (uintptr_t)copy < MAX_ALIGNMENT &&
		    opc_is_readable((uintptr_t)slot) && *slot == *copy)
			return slot;
	}
	return NULL;
}

static const struct opc_symbol *symbol_at(uintptr_t pc)
{
	const struct site *site = opc_find_site(0, pc, false);

	return site ? site->symbol : opc_find_function(pc);
}

static void enter(struct track *track, const struct registers *registers, uintptr_t *slot, int kind)
{
	const uint8_t *pc = opc_pointer(registers->pc);
	struct frame frame = { .symbol = symbol_at(registers->pc) };
	bool is_ordinary = true, can_hook = !opc.settings.estimates;

	if (kind == HOOK_AT_ENTRY && saves_chain(pc)) {
		slot++;
	} else if (kind == HOOK_IN_FRAME && copies_return_address(pc, frame.symbol)) {
		uintptr_t *true_slot = find_true_slot(slot, registers);

		is_ordinary = false;
		can_hook &= true_slot != NULL;
		slot = true_slot ?: slot;
	}
	frame.slot = (uintptr_t)slot;
	if (frame.symbol->flags & OPC_CATCHES) {
		opc_unwind(track, frame.slot + 1);
		return;
	}
	bool is_tail_call = opc_is_stub(*slot);

	settle(track, frame.slot, is_tail_call);
	if (frame.symbol->flags & OPC_SEES_CALLER) {
		opc_unhook(track, slot);
		can_hook = is_tail_call = false;
	}
	const struct site *site =
		can_hook && !is_tail_call ? opc_find_site(*slot, registers->pc, is_ordinary) : NULL;

	filter(track, &frame);
	/* A hidden call needs a frame only to mute those within it. */
	if (frame.flags & FRAME_HIDDEN &&
	    (track->top->flags & FRAME_MUTED || !(frame.flags & FRAME_MUTED)))
		return;
	if (!site && !is_tail_call)
		frame.flags |= FRAME_ESTIMATED;
	if (is_tail_call || frame.symbol->captures || opc.settings.min_ticks)
		frame.flags |= FRAME_SLOW;
	frame.caller = *slot;
	struct values values = values_of(frame.symbol, registers, frame.slot, false);

	if (push(track, &frame, &values) && site)
		*slot = opc_stub_of(site);
}

void opc_enter(const struct registers *registers, uintptr_t *slot, int kind)
{
	struct track *track = opc_claim((uintptr_t)&registers->pc);

	if (!track)
		return;
	/* A function that keeps no frame pointer gives no sign of where its slot is. */
	if (slot > &registers->pc && (uintptr_t)slot - (uintptr_t)registers < UINT32_MAX)
		enter(track, registers, slot, kind);
	else
		opc_count_loss(OP_LOST_RECORDS);
	opc_release(track);
}

void opc_leave(const struct registers *registers, uintptr_t slot)
{
	struct track *track = opc_claim(slot);

	if (!track)
		return;
	opc_unwind(track, slot);
	for (uint64_t now = opc_ticks(); has_calls(track) && track->top->slot == slot;) {
		struct values values = values_of(track->top->symbol, registers, slot, true);

		pop(track, 0, now, &values);
	}
	opc_release(track);
}

/* The unwinder calls this for each stub that an exception passes, the innermost first. */
int opc_personality(int version, int actions)
{
	uintptr_t position = (uintptr_t)__builtin_frame_address(0);
	struct track *track = actions & _UA_CLEANUP_PHASE ? opc_claim(position) : NULL;

	(void)version;
	if (!track)
		return _URC_CONTINUE_UNWIND;
	const struct frame *frame = track->top;

	while (frame->flags & (FRAME_ESTIMATED | FRAME_EXPLICIT))
		frame--;
	if (frame > track->fibre->frames)
		opc_unwind(track, frame->slot + 1);
	opc_release(track);
	return _URC_CONTINUE_UNWIND;
}

OPC_EXPORT void __cyg_profile_func_enter(void *function, void *caller);
OPC_EXPORT void __cyg_profile_func_exit(void *function, void *caller);

void __cyg_profile_func_enter(void *function, void *caller)
{
	uintptr_t position = (uintptr_t)__builtin_dwarf_cfa();
	struct track *track = opc_claim(position);

	(void)caller;
	if (!track)
		return;
	struct frame frame = { .slot = position,
			       .symbol = symbol_at((uintptr_t)function),
			       .flags = FRAME_EXPLICIT };

	settle(track, position, false);
	filter(track, &frame);
	track->fibre->skipped += !push(track, &frame, &no_values);
	opc_release(track);
}

void __cyg_profile_func_exit(void *function, void *caller)
{
	struct track *track = opc_claim((uintptr_t)__builtin_dwarf_cfa());

	(void)caller;
	if (!track)
		return;
	uint64_t now = opc_ticks();
	const struct opc_symbol *symbol = symbol_at((uintptr_t)function);
	const struct frame *frame = track->top, *first = track->fibre->frames;

	while (frame > first && !(frame->flags & FRAME_EXPLICIT && frame->symbol == symbol))
		frame--;
	if (track->fibre->skipped) {
		track->fibre->skipped--;
	} else if (frame > first) {
		while (track->top > frame)
			pop_unseen(track, now);
		pop(track, 0, now, &no_values);
	}
	opc_release(track);
}
