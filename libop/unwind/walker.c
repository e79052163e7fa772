// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/walker.h"

#include "kernel/abi/walk.h"
#include "libop/unwind/cfi.h"

struct walker {
	const struct op_user_stack *stack;
	op_code_fn *find_code;
	void *context;
	struct op_frames *frames;
	unsigned limit;

	uint64_t missed; /* the first address of this step that the copy lacks */
	bool changed_stacks;
};

static bool read_copy(const struct op_user_stack *stack, uint64_t address, __u64 *word)
{
	uint64_t at = address - stack->copy_start;

	if (stack->copy_size < sizeof(*word) || at > stack->copy_size - sizeof(*word))
		return false;
	memcpy(word, stack->copy + at, sizeof(*word));
	return true;
}

static bool op_walk_read(void *stack, __u64 address, __u64 *word)
{
	struct walker *walker = stack;

	if (read_copy(walker->stack, address, word))
		return true;
	walker->missed = walker->missed ?: address;
	return false;
}

static enum op_stack_end end_of(enum op_walk_result result)
{
	static const enum op_stack_end ends[] = {
		[OP_WALK_AT_ROOT] = OP_STACK_ROOT,
		[OP_WALK_TOO_DEEP] = OP_STACK_DEPTH,
		[OP_WALK_NO_TABLE] = OP_STACK_NO_TABLE,
		[OP_WALK_NO_FRAME] = OP_STACK_FRAME_POINTERS,
		[OP_WALK_BAD_RULE] = OP_STACK_BAD_RULE,
		[OP_WALK_NO_REGISTER] = OP_STACK_BAD_RULE,
		[OP_WALK_UNREADABLE] = OP_STACK_UNREADABLE,
		[OP_WALK_FOREIGN] = OP_STACK_FOREIGN,
	};

	return result < OP_COUNT(ends) ? ends[result] : OP_STACK_UNREADABLE;
}

/* Adds a frame, and finds its rule. It sets the end if the stack can go no further. */
static int add_frame(struct walker *walker, uint64_t pc, bool exact, struct op_code *code)
{
	struct op_frames *frames = walker->frames;

	*code = (struct op_code){ .obstacle = OP_STACK_DEPTH };
	if (frames->len < walker->limit) {
		if (walker->find_code(walker->context, pc - !exact, code))
			return -1;
		/* Whoever asks for frame pointers vouches for code that has no tables. */
		if (walker->stack->method == OP_UNWIND_FP && code->obstacle == OP_STACK_NO_FILE)
			code->obstacle = 0;
		if (walker->stack->method == OP_UNWIND_FP && !code->obstacle &&
		    code->rule.kind == OP_RULE_NONE && !code->rule.operand)
			code->rule.kind = OP_RULE_FRAME_POINTER;
		/* What lies in no code is no caller. */
		if (code->obstacle != OP_STACK_UNREADABLE || !frames->len)
			frames->at[frames->len++] = op_walk_frame(pc, exact, &code->rule);
	}
	frames->end = code->obstacle ?: code->rule.kind == OP_RULE_ROOT ? OP_STACK_ROOT : 0;
	return 0;
}

/* Which of the chain's return addresses the kernel read at `slot`; past the last if none. */
static unsigned place_in_chain(const struct op_user_stack *stack, uint64_t slot)
{
	__u64 fp = stack->walk.registers[OP_REG_FP];

	for (unsigned link = 0; link < stack->chain_length; link++) {
		if (fp + 8 == slot)
			return link;
		if (!read_copy(stack, fp, &fp))
			break;
	}
	return stack->chain_length;
}

/* A function that keeps no frame would hide its caller, so the chain is of no use past one. */
static int follow_chain(struct walker *walker, unsigned link)
{
	const struct op_user_stack *stack = walker->stack;
	struct op_code code;

	for (; !walker->frames->end; link++) {
		if (link == stack->chain_length || !op_walk_is_code(stack->chain[link])) {
			walker->frames->end = stack->chain_end;
			break;
		}
		if (add_frame(walker, stack->chain[link], false, &code))
			return -1;
		if (walker->frames->end == OP_STACK_UNREADABLE ||
		    (!walker->frames->end && !op_rule_keeps_frame(&code.rule)))
			walker->frames->end = OP_STACK_FRAME_POINTERS;
	}
	return 0;
}

static enum op_stack_end end_of_copy(const struct walker *walker)
{
	if (walker->stack->method == OP_UNWIND_BPF)
		return OP_STACK_NOT_READY;
	if (walker->stack->method == OP_UNWIND_FP)
		return OP_STACK_FRAME_POINTERS;
	return walker->changed_stacks ? OP_STACK_OTHER_STACK : OP_STACK_COPY_END;
}

static int conclude(struct walker *walker, enum op_walk_result result)
{
	const struct op_user_stack *stack = walker->stack;
	unsigned link = place_in_chain(stack, walker->missed);

	if (walker->missed && link < stack->chain_length)
		return follow_chain(walker, link);
	if (result == OP_WALK_NO_REGISTER && stack->method == OP_UNWIND_COPY &&
	    stack->walk.known != OP_ALL_REGISTERS)
		walker->frames->end = OP_STACK_UNSEEN;
	else if (walker->missed && result != OP_WALK_AT_ROOT)
		walker->frames->end = end_of_copy(walker);
	else
		walker->frames->end = end_of(result);
	return 0;
}

static int walk_copy(struct walker *walker)
{
	struct op_walk walk = walker->stack->walk;
	bool in_libraries = true; /* so far; their frames are all that hides a caller of libc */
	struct op_code code;

	for (bool first = true;; first = false) {
		uint64_t sp = walk.registers[OP_REG_SP];

		if (add_frame(walker, walk.pc, walk.exact, &code))
			return -1;
		if (walker->frames->end == OP_STACK_UNREADABLE && walk.chained)
			walker->frames->end = OP_STACK_FRAME_POINTERS;
		if (walker->frames->end)
			return 0;
		in_libraries &= code.in_library;
		if (walker->stack->method == OP_UNWIND_FP && !first && !in_libraries &&
		    !op_rule_keeps_frame(&code.rule)) {
			walker->frames->end = OP_STACK_FRAME_POINTERS;
			return 0;
		}
		walker->missed = 0;
		enum op_walk_result result = op_walk_step(&walk, &code.rule, walker);

		if (result)
			return conclude(walker, result);
		walker->changed_stacks |= code.rule.kind == OP_RULE_SIGNAL &&
					  walk.registers[OP_REG_SP] - sp > 64 << 10;
	}
}

int op_walk_stack(const struct op_user_stack *stack, unsigned limit, op_code_fn *find_code,
		  void *context, struct op_frames *frames)
{
	struct walker walker = { stack, find_code, context, frames,
				 .limit = OP_MIN(limit, (unsigned)OP_BPF_MAX_FRAMES) };

	frames->len = OP_MIN(stack->depth, walker.limit);
	frames->end = frames->len < stack->depth ? OP_STACK_DEPTH : end_of(stack->result);
	if (frames->len)
		memcpy(frames->at, stack->frames, frames->len * sizeof(*frames->at));
	return frames->end ? 0 : walk_copy(&walker);
}
