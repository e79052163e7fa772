// SPDX-License-Identifier: GPL-2.0-or-later
/* The step from a frame to its caller. It is compiled twice: for the recorder, and for BPF. */
#pragma once

#include <stdbool.h>

#include "unwind.h"

#define OP_WALK_FUNCTION static inline __attribute__((always_inline))

/* Whoever includes this file defines it. It reads a word of the stack. */
static bool op_walk_read(void *stack, __u64 address, __u64 *word);

#define OP_NEAR_STACK (1 << 20)

/* The first two say where the kernel's signal frame has each register, in words from its start. */
#ifdef __aarch64__
#define OP_SIGNAL_REGISTER(number) (39 + (number))
#define OP_SIGNAL_PC 71
#define OP_CODE_ADDRESS ((1ULL << 48) - 1) /* without a pointer's signature */
#define OP_FP_GIVES_SP 0		   /* a frame's record may lie anywhere in it */
#else
/* r8 to r15 come first. The digits, from the right, place rax, rdx, rcx, rbx and so on after them.
 */
#define OP_SIGNAL_REGISTER(number)                                                                 \
	((number) < 8 ? 13 + (0x72013645U >> 4 * (number)&15) : (number)-3)
#define OP_SIGNAL_PC 21
#define OP_CODE_ADDRESS (~0ULL)
#define OP_FP_GIVES_SP 1
#endif

/* The address to look the frame's rule up by. A call may be its function's last instruction. */
OP_WALK_FUNCTION __u64 op_walk_address(const struct op_walk *walk)
{
	return walk->pc - !walk->exact;
}

OP_WALK_FUNCTION __u64 op_walk_frame(__u64 pc, bool exact, const struct op_rule *rule)
{
	return pc | (exact ? OP_WALKED_EXACT : 0) |
	       (rule->kind == OP_RULE_SIGNAL ? OP_WALKED_EXACT | OP_WALKED_SIGNAL : 0) |
	       (rule->kind == OP_RULE_FRAME_POINTER && !rule->operand ? OP_WALKED_UNTABLED : 0);
}

OP_WALK_FUNCTION bool op_walk_get(const struct op_walk *walk, __u32 number, __u64 *value)
{
	*value = walk->registers[number & (OP_REGISTERS - 1)];
	return number < OP_REGISTERS && walk->known >> number & 1;
}

OP_WALK_FUNCTION bool op_walk_is_code(__u64 address)
{
	return address && address <= OP_WALKED_ADDRESS;
}

OP_WALK_FUNCTION enum op_walk_result op_walk_signal(struct op_walk *walk, void *stack)
{
	__u64 sp, pc, word;

	if (!op_walk_get(walk, OP_REG_SP, &sp))
		return OP_WALK_NO_REGISTER;
	if (!op_walk_read(stack, sp + 8ULL * OP_SIGNAL_PC, &pc) || !op_walk_is_code(pc))
		return OP_WALK_UNREADABLE;
	for (unsigned number = 0; number < OP_REGISTERS; number++) {
		if (!op_walk_read(stack, sp + 8ULL * OP_SIGNAL_REGISTER(number), &word))
			return OP_WALK_UNREADABLE;
		walk->registers[number] = word;
	}
	walk->pc = pc;
	walk->known = OP_ALL_REGISTERS;
	walk->exact = true;
	walk->chained = false;
	return OP_WALK_GOES_ON;
}

OP_WALK_FUNCTION enum op_walk_result op_walk_frame_pointer(struct op_walk *walk, void *stack)
{
	__u64 fp, pc, next;

	if (!op_walk_get(walk, OP_REG_FP, &fp))
		return OP_WALK_NO_REGISTER;
	/* Code that never touches the register has a zero there too, but not one from a frame. */
	if (!fp && walk->chained)
		return OP_WALK_AT_ROOT;
	/* Just below the stack pointer is no frame. Further off may be another stack, as in Go. */
	if (fp % 8 || walk->registers[OP_REG_SP] - fp - 1 < OP_NEAR_STACK ||
	    !op_walk_read(stack, fp + 8, &pc) || !op_walk_read(stack, fp, &next) ||
	    !op_walk_is_code(pc & OP_CODE_ADDRESS))
		return OP_WALK_NO_FRAME;
	walk->pc = pc & OP_CODE_ADDRESS;
	walk->registers[OP_REG_FP] = next;
	walk->registers[OP_REG_SP] = fp + 16;
	walk->known = 1U << OP_REG_FP | (__u32)OP_FP_GIVES_SP << OP_REG_SP;
	walk->exact = false;
	walk->chained = true;
	return OP_WALK_GOES_ON;
}

#ifdef __aarch64__
OP_WALK_FUNCTION enum op_walk_result op_walk_vdso(struct op_walk *walk, void *stack)
{
	__u64 link, saved = 0;

	if (!op_walk_get(walk, OP_REG_RETURN, &link))
		return op_walk_frame_pointer(walk, stack);
	link &= OP_CODE_ADDRESS;
	op_walk_read(stack, walk->registers[OP_REG_FP] + 8, &saved);
	if (link - walk->pc + OP_VDSO_SIZE < 2 * OP_VDSO_SIZE || (saved & OP_CODE_ADDRESS) == link)
		return op_walk_frame_pointer(walk, stack);
	walk->pc = link;
	walk->known &= 1U << OP_REG_FP;
	walk->exact = walk->chained = false;
	return OP_WALK_GOES_ON;
}
#endif

OP_WALK_FUNCTION enum op_walk_result
op_walk_cfa(const struct op_walk *walk, const struct op_rule *rule, void *stack, __u64 *cfa)
{
	if (op_walk_get(walk, rule->cfa_register, cfa))
		*cfa += (__u64)rule->cfa_offset;
	else if (!OP_FP_GIVES_SP && rule->place[OP_SAVED_FP] == OP_AT_CFA &&
		 op_walk_get(walk, OP_REG_FP, cfa))
		*cfa -= (__u64)rule->offset[OP_SAVED_FP];
	else
		return OP_WALK_NO_REGISTER;

	if (rule->kind == OP_RULE_PLT && (__s16)(walk->pc & 15) >= rule->operand)
		*cfa += 8;
	if (rule->kind == OP_RULE_INDIRECT) {
		if (!op_walk_read(stack, *cfa, cfa))
			return OP_WALK_UNREADABLE;
		*cfa += (__u64)rule->operand;
	}
	return OP_WALK_GOES_ON;
}

/* Finds the value that register `number` had in the caller. */
OP_WALK_FUNCTION bool op_walk_saved(const struct op_walk *walk, const struct op_rule *rule,
				    enum op_saved_value which, __u32 number, __u64 cfa, void *stack,
				    __u64 *value)
{
	__u64 offset = (__u64)rule->offset[which];

	switch (rule->place[which]) {
	case OP_IN_PLACE:
		return op_walk_get(walk, number, value);
	case OP_IN_REGISTER:
		return op_walk_get(walk, (__u32)offset, value);
	case OP_AT_FP:
		return op_walk_get(walk, OP_REG_FP, value) &&
		       op_walk_read(stack, *value + offset, value);
	case OP_AT_CFA:
		/* Compilers leave the rule standing after an epilogue has popped the value. */
		return op_walk_read(stack, cfa + offset, value) ||
		       (cfa + offset < walk->registers[OP_REG_SP] &&
			op_walk_get(walk, number, value));
	default:
		return false;
	}
}

/* Makes the walk that of the caller, or says why it cannot. */
OP_WALK_FUNCTION enum op_walk_result op_walk_step(struct op_walk *walk, const struct op_rule *rule,
						  void *stack)
{
	__u64 cfa, pc, fp = 0, spare = 0;

	switch (rule->kind) {
	case OP_RULE_NONE:
		/* No call returns to a function's first byte. makecontext() has planted that. */
		if (rule->operand == OP_HINT_PADDING && !walk->exact && walk->pc % 16 == 0)
			return OP_WALK_AT_ROOT;
		return OP_WALK_NO_TABLE;
	case OP_RULE_ROOT:
		return OP_WALK_AT_ROOT;
	case OP_RULE_UNSUPPORTED:
		return OP_WALK_BAD_RULE;
	case OP_RULE_SIGNAL:
		return op_walk_signal(walk, stack);
	case OP_RULE_FRAME_POINTER:
		if (rule->operand == OP_HINT_BARE && walk->exact)
			break;
		return op_walk_frame_pointer(walk, stack);
#ifdef __aarch64__
	case OP_RULE_VDSO:
		return op_walk_vdso(walk, stack);
#endif
	case OP_RULE_CLONE:
		if (!op_walk_get(walk, 0, &pc))
			return OP_WALK_NO_REGISTER;
		if (!pc)
			return OP_WALK_AT_ROOT;
		break;
	default:
		break;
	}
	enum op_walk_result result = op_walk_cfa(walk, rule, stack, &cfa);

	if (result)
		return result;
	if (!op_walk_saved(walk, rule, OP_SAVED_RETURN, OP_REG_RETURN, cfa, stack, &pc))
		return rule->place[OP_SAVED_RETURN] == OP_AT_CFA ? OP_WALK_UNREADABLE
								 : OP_WALK_NO_REGISTER;
	pc &= OP_CODE_ADDRESS;
	if (!op_walk_is_code(pc) || (cfa == walk->registers[OP_REG_SP] && !walk->exact))
		return OP_WALK_UNREADABLE;
	bool has_fp = op_walk_saved(walk, rule, OP_SAVED_FP, OP_REG_FP, cfa, stack, &fp);
	bool has_spare =
		op_walk_saved(walk, rule, OP_SAVED_SPARE, OP_REG_SPARE, cfa, stack, &spare);

	walk->pc = pc;
	walk->registers[OP_REG_SP] = cfa;
	walk->registers[OP_REG_FP] = fp;
	walk->registers[OP_REG_SPARE] = spare;
	walk->known = 1U << OP_REG_SP | (has_fp ? 1U << OP_REG_FP : 0) |
		      (has_spare ? 1U << OP_REG_SPARE : 0);
	walk->exact = walk->chained = false;
	return OP_WALK_GOES_ON;
}
