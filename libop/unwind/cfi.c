// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/cfi.h"

#include "libop/base/util.h"

/* DW_CFA_*, of DWARF 5's section 6.4.2. The last three carry an operand in their low six bits. */
enum instruction {
	NOP,
	SET_LOC,
	ADVANCE_LOC1,
	ADVANCE_LOC2,
	ADVANCE_LOC4,
	OFFSET_EXTENDED,
	RESTORE_EXTENDED,
	UNDEFINED,
	SAME_VALUE,
	REGISTER,
	REMEMBER_STATE,
	RESTORE_STATE,
	DEF_CFA,
	DEF_CFA_REGISTER,
	DEF_CFA_OFFSET,
	DEF_CFA_EXPRESSION,
	EXPRESSION,
	OFFSET_EXTENDED_SF,
	DEF_CFA_SF,
	DEF_CFA_OFFSET_SF,
	VAL_OFFSET,
	VAL_OFFSET_SF,
	VAL_EXPRESSION,
	NEGATE_RA_STATE = 0x2d,
	GNU_ARGS_SIZE = 0x2e,
	GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
	ADVANCE_LOC = 0x40,
	OFFSET = 0x80,
	RESTORE = 0xc0,
};

/* DW_OP_* */
enum operation {
	DEREF = 0x06,
	AND = 0x1a,
	PLUS = 0x22,
	PLUS_UCONST = 0x23,
	SHL = 0x24,
	GE = 0x2a,
	LIT0 = 0x30,
	BREG0 = 0x70,
};

enum {
	MAX_REMEMBERED = 16,
	MAX_CIE_INSTRUCTIONS = 256, /* bytes; every FDE runs them anew */
	SIGNAL_SP_OFFSET = 160,	    /* where x86-64's signal frame has the stack pointer */
};

struct machine {
	const struct op_eh_section *frames;
	const struct op_cie *cie;
	uint64_t address;
	struct op_rule rule, initial;
	struct op_rule remembered[MAX_REMEMBERED];
	unsigned depth;
};

struct op_rule op_rule_of_leaf(int32_t pushed)
{
	struct op_rule rule = { pushed, .kind = OP_RULE_PLAIN, .cfa_register = OP_REG_SP };

	if (OP_REG_RETURN >= OP_REGISTERS) { /* a call pushes it */
		rule.cfa_offset += 8;
		rule.place[OP_SAVED_RETURN] = OP_AT_CFA;
		rule.offset[OP_SAVED_RETURN] = -8;
	}
	return rule;
}

bool op_rule_keeps_frame(const struct op_rule *rule)
{
	bool has_record = rule->kind == OP_RULE_PLAIN && rule->place[OP_SAVED_FP] == OP_AT_CFA &&
			  rule->place[OP_SAVED_RETURN] == OP_AT_CFA &&
			  rule->offset[OP_SAVED_RETURN] == (int64_t)rule->offset[OP_SAVED_FP] + 8;

	/* arm64's CFI does not say when the register is set, but little code saves it otherwise. */
	if (has_record && (OP_REG_RETURN < OP_REGISTERS || rule->cfa_register == OP_REG_FP))
		return true;
	/* The second is GCC's realigned stack, which has a copy of the return address. */
	return rule->kind == OP_RULE_FRAME_POINTER || rule->kind == OP_RULE_VDSO ||
	       (rule->place[OP_SAVED_FP] == OP_AT_FP && !rule->offset[OP_SAVED_FP]);
}

/* OP_SAVED_VALUES for a register that no walk needs. */
static enum op_saved_value value_of(const struct machine *machine, uint64_t number)
{
	return number == machine->cie->return_register ? OP_SAVED_RETURN
	       : number == OP_REG_FP		       ? OP_SAVED_FP
	       : number == OP_REG_SPARE		       ? OP_SAVED_SPARE
						       : OP_SAVED_VALUES;
}

static void save(struct machine *machine, uint64_t number, enum op_saved_place place,
		 int64_t offset)
{
	enum op_saved_value value = value_of(machine, number);
	bool fits = offset == (int32_t)offset;

	/* The caller's stack pointer is taken to be the CFA, which longjmp's is not. */
	if (number == OP_REG_SP && place != OP_IN_PLACE && !machine->cie->signal_frame)
		machine->rule.kind = OP_RULE_UNSUPPORTED;
	if (value == OP_SAVED_VALUES)
		return;
	machine->rule.place[value] = fits ? place : OP_OUT_OF_REACH;
	machine->rule.offset[value] = fits ? (int32_t)offset : 0;
}

static void restore(struct machine *machine, uint64_t number)
{
	enum op_saved_value value = value_of(machine, number);

	if (value != OP_SAVED_VALUES)
		save(machine, number, machine->initial.place[value],
		     machine->initial.offset[value]);
}

static int64_t scaled(const struct machine *machine, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)machine->cie->data_alignment);
}

static void set_cfa(struct op_rule *rule, enum op_rule_kind kind, uint64_t number, int64_t offset,
		    uint64_t operand)
{
	bool fits = number < OP_REGISTERS && offset == (int32_t)offset && operand <= INT16_MAX;

	rule->kind = fits ? kind : OP_RULE_UNSUPPORTED;
	rule->cfa_register = (uint8_t)number;
	rule->cfa_offset = (int32_t)offset;
	rule->operand = (int16_t)operand;
}

static uint8_t next_byte(struct op_cursor *in)
{
	if (in->left)
		return *op_cursor_take(in, 1);
	op_cursor_fail(in);
	return 0;
}

/* The linker's "plus 8 if (pc & 15) >= N". Returns N, or 0. */
static uint8_t plt_threshold(struct op_cursor in)
{
	static const uint8_t before[] = { BREG0 + 16, 0, LIT0 + 15, AND };
	static const uint8_t after[] = { GE, LIT0 + 3, SHL, PLUS };

	if (in.left != sizeof(before) + 1 + sizeof(after) ||
	    memcmp(in.at, before, sizeof(before)) != 0 ||
	    memcmp(in.at + sizeof(before) + 1, after, sizeof(after)) != 0)
		return 0;
	uint8_t threshold = (uint8_t)(in.at[sizeof(before)] - LIT0);

	return threshold < 16 ? threshold : 0;
}

static void set_cfa_expression(struct machine *machine, struct op_cursor in)
{
	uint64_t number = (uint64_t)next_byte(&in) - BREG0, operand = 0;
	int64_t offset = op_cursor_signed_varint(&in);
	enum op_rule_kind kind = OP_RULE_PLAIN;

	if (plt_threshold(in)) {
		set_cfa(&machine->rule, OP_RULE_PLT, number, offset, plt_threshold(in));
		return;
	}
	if (in.left)
		kind = next_byte(&in) == DEREF ? OP_RULE_INDIRECT : OP_RULE_UNSUPPORTED;
	if (in.left && *in.at == PLUS_UCONST && op_cursor_take(&in, 1))
		operand = op_cursor_varint(&in);
	if (kind == OP_RULE_INDIRECT && machine->cie->signal_frame && number == OP_REG_SP &&
	    offset == SIGNAL_SP_OFFSET)
		kind = OP_RULE_SIGNAL;
	set_cfa(&machine->rule, in.left || in.failed ? OP_RULE_UNSUPPORTED : kind, number, offset,
		operand);
}

static void save_by_expression(struct machine *machine, uint64_t number, struct op_cursor in)
{
	bool by_fp = next_byte(&in) == BREG0 + OP_REG_FP;
	int64_t offset = op_cursor_signed_varint(&in);

	if (by_fp && !in.left && !in.failed)
		save(machine, number, OP_AT_FP, offset);
	else
		save(machine, number, OP_OUT_OF_REACH, 0);
}

static struct op_cursor block(struct op_cursor *in)
{
	return op_cursor_part(in, op_cursor_varint(in));
}

/* Those whose first operand is a register. */
static void run_on_register(struct machine *machine, enum instruction code, struct op_cursor *in)
{
	struct op_rule *rule = &machine->rule;
	uint64_t number = op_cursor_varint(in);

	switch (code) {
	case OFFSET_EXTENDED:
		return save(machine, number, OP_AT_CFA, scaled(machine, op_cursor_varint(in)));
	case OFFSET_EXTENDED_SF:
		return save(machine, number, OP_AT_CFA,
			    scaled(machine, (uint64_t)op_cursor_signed_varint(in)));
	case GNU_NEGATIVE_OFFSET_EXTENDED:
		return save(machine, number, OP_AT_CFA, scaled(machine, -op_cursor_varint(in)));
	case RESTORE_EXTENDED:
		return restore(machine, number);
	case UNDEFINED:
		return save(machine, number, OP_NOWHERE, 0);
	case SAME_VALUE:
		return save(machine, number, OP_IN_PLACE, 0);
	case REGISTER:
		return save(machine, number, OP_IN_REGISTER, (int64_t)op_cursor_varint(in));
	case EXPRESSION:
		return save_by_expression(machine, number, block(in));
	case VAL_EXPRESSION:
		block(in);
		return save(machine, number, OP_OUT_OF_REACH, 0);
	case VAL_OFFSET:
	case VAL_OFFSET_SF:
		if (!op_cursor_signed_varint(in) && number == OP_REG_SP)
			return;
		return save(machine, number, OP_OUT_OF_REACH, 0);
	case DEF_CFA:
		return set_cfa(rule, OP_RULE_PLAIN, number, (int64_t)op_cursor_varint(in), 0);
	case DEF_CFA_SF:
		return set_cfa(rule, OP_RULE_PLAIN, number,
			       scaled(machine, (uint64_t)op_cursor_signed_varint(in)), 0);
	case DEF_CFA_REGISTER:
		return set_cfa(rule, rule->kind == OP_RULE_PLAIN ? rule->kind : OP_RULE_UNSUPPORTED,
			       number, rule->cfa_offset, 0);
	default:
		return op_cursor_fail(in);
	}
}

static void set_cfa_offset(struct op_rule *rule, int64_t offset)
{
	set_cfa(rule, rule->kind == OP_RULE_PLAIN ? rule->kind : OP_RULE_UNSUPPORTED,
		rule->cfa_register, offset, 0);
}

static void advance(struct machine *machine, uint64_t steps)
{
	machine->address = op_add_saturated(machine->address,
					    op_mul_saturated(steps, machine->cie->code_alignment));
}

static void run_one(struct machine *machine, struct op_cursor *in)
{
	uint8_t code = next_byte(in), operand = code & 0x3f;

	switch (code >= ADVANCE_LOC ? code - operand : code) {
	case ADVANCE_LOC:
		return advance(machine, operand);
	case OFFSET:
		return save(machine, operand, OP_AT_CFA, scaled(machine, op_cursor_varint(in)));
	case RESTORE:
		return restore(machine, operand);
	case ADVANCE_LOC1:
	case ADVANCE_LOC2:
	case ADVANCE_LOC4:
		return advance(machine, op_cursor_le(in, 1U << (code - ADVANCE_LOC1)));
	case SET_LOC:
		machine->address =
			op_eh_pointer(machine->frames, in, machine->cie->address_encoding);
		return;
	case DEF_CFA_OFFSET:
		return set_cfa_offset(&machine->rule, (int64_t)op_cursor_varint(in));
	case DEF_CFA_OFFSET_SF:
		return set_cfa_offset(&machine->rule,
				      scaled(machine, (uint64_t)op_cursor_signed_varint(in)));
	case DEF_CFA_EXPRESSION:
		return set_cfa_expression(machine, block(in));
	case REMEMBER_STATE:
		if (machine->depth == MAX_REMEMBERED)
			return op_cursor_fail(in);
		machine->remembered[machine->depth++] = machine->rule;
		return;
	case RESTORE_STATE:
		if (!machine->depth)
			return op_cursor_fail(in);
		machine->rule = machine->remembered[--machine->depth];
		return;
	case GNU_ARGS_SIZE:
		op_cursor_varint(in);
		return;
	case NOP:
	case NEGATE_RA_STATE: /* the walker drops any signature */
		return;
	default:
		return run_on_register(machine, code, in);
	}
}

/* Rules that mean the same must be equal. */
static struct op_rule finished(const struct op_rule *rule)
{
	if (rule->place[OP_SAVED_RETURN] == OP_NOWHERE)
		return (struct op_rule){ .kind = OP_RULE_ROOT };
	if (rule->kind == OP_RULE_SIGNAL)
		return (struct op_rule){ .kind = OP_RULE_SIGNAL };
	if (rule->kind == OP_RULE_UNSUPPORTED || rule->place[OP_SAVED_RETURN] == OP_OUT_OF_REACH)
		return (struct op_rule){ .kind = OP_RULE_UNSUPPORTED };
	return *rule;
}

bool op_cfi_run(const struct op_eh_section *frames, const struct op_fde *fde, op_rule_fn *take,
		void *context)
{
	const struct op_rule unsupported = { .kind = OP_RULE_UNSUPPORTED };
	struct op_cursor in = fde->cie.instructions;
	struct machine machine; /* most of it is never used, and too large to clear */

	machine.frames = frames;
	machine.cie = &fde->cie;
	machine.address = machine.depth = 0;
	machine.rule = machine.initial = unsupported;
	if (in.left > MAX_CIE_INSTRUCTIONS)
		op_cursor_fail(&in);
	while (in.left)
		run_one(&machine, &in);
	if (in.failed)
		return take(context, fde->start, &unsupported);
	machine.initial = machine.rule;
	in = fde->instructions;
	for (uint64_t from = fde->start; from < fde->end; from = machine.address) {
		for (machine.address = from; in.left && machine.address == from;)
			run_one(&machine, &in);
		if (in.failed || machine.address < from)
			return take(context, from, &unsupported);
		struct op_rule rule = finished(&machine.rule);

		if (!take(context, from, &rule))
			return false;
		if (machine.address == from)
			break;
	}
	return true;
}
