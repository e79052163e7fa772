// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/table.h"

#include "libop/unwind/cfi.h"
#include "libop/unwind/gaps.h"

/* The code of one FDE, as offsets in the file. */
struct span {
	uint32_t start, end;
	uint32_t record; /* where the FDE is sought from */
	uint32_t debug;
};

struct compiler {
	struct op_draft *draft;
	struct op_meanwhile meanwhile;
	size_t fdes;
	struct op_layout layout;
	struct op_eh_section sections[2]; /* .eh_frame, then .debug_frame */
	OP_VEC(struct span) spans;
	uint64_t bias; /* from the running FDE's addresses to offsets */
	bool in_go;
};

static void compiler_free(struct compiler *compiler)
{
	free((void *)compiler->sections[0].bytes);
	free((void *)compiler->sections[1].bytes);
	op_vec_free(&compiler->spans);
}

size_t op_draft_cells(const struct op_draft *draft)
{
	return draft->rows.len + draft->rules.entries.len * OP_RULE_CELLS;
}

static uint32_t rule_id(struct op_draft *draft, const struct op_rule *rule)
{
	uint32_t hash = (uint32_t)rule->cfa_offset + 251U * (uint32_t)rule->offset[OP_SAVED_FP] +
			1021U * (uint32_t)rule->offset[OP_SAVED_SPARE] + rule->kind;
	uint16_t *recent = &draft->recent_rules[hash * 0x9e3779b1U >> 24];

	if (*recent && memcmp(op_pool_get(&draft->rules, *recent)->bytes, rule, sizeof(*rule)) == 0)
		return *recent;
	uint32_t id = op_pool_add(&draft->rules, rule, sizeof(*rule));

	*recent = id <= UINT16_MAX ? (uint16_t)id : 0;
	return id;
}

bool op_draft_add(struct op_draft *draft, uint64_t offset, const struct op_rule *rule)
{
	struct op_row row = { (uint32_t)offset, rule_id(draft, rule) };

	while (draft->rows.len && draft->rows.at[draft->rows.len - 1].offset >= offset)
		draft->rows.len--;
	bool repeats = draft->rows.len && draft->rows.at[draft->rows.len - 1].rule == row.rule;

	if (!repeats && draft->enlarge && !draft->failure && draft->rows.len == draft->rows.cap)
		draft->enlarge(draft);
	if (!repeats && draft->rows.len < draft->rows.cap)
		draft->rows.at[draft->rows.len++] = row;
	else if (!repeats && draft->enlarge)
		draft->failure = draft->failure ?: E2BIG;
	else if (!repeats && op_vec_push(&draft->rows, row))
		draft->failure = ENOMEM;
	if (!row.rule)
		draft->failure = ENOMEM;
	else if (op_draft_cells(draft) > draft->limit)
		draft->failure = E2BIG;
	return !draft->failure;
}

static int list_spans(struct compiler *compiler, bool debug)
{
	struct op_eh_section *section = &compiler->sections[debug];
	int failure = op_layout_read_cfi(&compiler->layout, debug, section);
	struct op_fde fde;

	if (failure)
		return failure;
	for (size_t at = 0, record = 0; op_eh_frame_next(section, &at, &fde); record = at) {
		const struct op_extent *code = op_layout_code(&compiler->layout, fde.start);

		op_pace(compiler->meanwhile, ++compiler->fdes);
		if (!code || fde.end - code->address > code->size)
			continue;
		uint64_t bias = code->offset - code->address;
		struct span span = { (uint32_t)(fde.start + bias), (uint32_t)(fde.end + bias),
				     (uint32_t)record, debug };

		if (op_vec_push(&compiler->spans, span))
			return ENOMEM;
	}
	return 0;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return OP_COMPARE(a->start, b->start) ?: OP_COMPARE(a->debug, b->debug);
}

/*
 * Go's CFI does not follow its changes of stack, and its frame pointers do. They miss only the
 * caller of a function that has no frame.
 */
static struct op_rule rule_for_go(const struct op_rule *given)
{
	struct op_rule rule = op_rule_of_leaf(0);

	if (given->cfa_offset != rule.cfa_offset)
		return (struct op_rule){ .kind = OP_RULE_FRAME_POINTER, .operand = OP_HINT_FRAMED };
	rule.kind = OP_RULE_FRAME_POINTER;
	rule.operand = OP_HINT_BARE;
	return rule;
}

static bool take_rule(void *context, uint64_t address, const struct op_rule *given)
{
	struct compiler *compiler = context;
	struct op_rule rule =
		compiler->in_go && given->kind == OP_RULE_PLAIN ? rule_for_go(given) : *given;

	return op_draft_add(compiler->draft, address + compiler->bias, &rule);
}

static void add_rows(struct compiler *compiler)
{
	struct op_gaps gaps = { compiler->draft, .layout = &compiler->layout };
	uint64_t covered = 0;
	bool after_signal = false; /* a thread in sigreturn has its pc past that code */
	struct op_fde fde;

	op_vec_each(span, &compiler->spans) {
		const struct op_eh_section *section = &compiler->sections[span->debug];
		size_t at = span->record;

		op_pace(compiler->meanwhile, ++compiler->fdes);
		if (span->start < covered || !op_eh_frame_next(section, &at, &fde))
			continue;
		compiler->bias = span->start - fde.start;
		compiler->in_go = span->debug && compiler->layout.is_go;
		if (!op_gaps_fill(&gaps, covered + after_signal, span->start) ||
		    !op_cfi_run(section, &fde, take_rule, compiler))
			return;
		covered = span->end;
		after_signal = fde.cie.signal_frame;
	}
	op_gaps_fill(&gaps, covered + after_signal, UINT32_MAX);
}

int op_draft_compile(struct op_draft *draft, int fd, size_t limit, struct op_meanwhile meanwhile)
{
	OP_GUARD(compiler_free)
	struct compiler compiler = { .draft = draft, .meanwhile = meanwhile };

	draft->limit = limit;
	if (op_layout_read(&compiler.layout, fd))
		draft->failure = list_spans(&compiler, false) ?: list_spans(&compiler, true);
	op_vec_sort(&compiler.spans, compare_spans);
	if (!draft->failure && op_draft_add(draft, 0, &(struct op_rule){ .kind = OP_RULE_NONE }))
		add_rows(&compiler);
	return draft->failure;
}

void op_draft_write(const struct op_draft *draft, union op_cell *table)
{
	uint32_t rows = (uint32_t)draft->rows.len;

	for (uint32_t i = 0; i < rows; i++)
		table[i].row = (struct op_row){ draft->rows.at[i].offset,
						rows + (draft->rows.at[i].rule - 1) *
								(uint32_t)OP_RULE_CELLS };
	for (size_t i = 0; i < draft->rules.entries.len; i++)
		memcpy(&table[rows + i * OP_RULE_CELLS], draft->rules.entries.at[i].bytes,
		       sizeof(struct op_rule));
}

void op_draft_free(struct op_draft *draft)
{
	if (!draft->enlarge)
		op_vec_free(&draft->rows);
	op_pool_free(&draft->rules);
}

const struct op_rule *op_table_find(const union op_cell *table, uint32_t rows, uint64_t offset)
{
	uint32_t low = 0;

	for (uint32_t high = rows; high - low > 1;) {
		uint32_t middle = low + (high - low) / 2;

		/* A daemon finds its tables out of the cache, so both next rows are fetched now. */
		__builtin_prefetch(&table[low + (middle - low) / 2]);
		__builtin_prefetch(&table[middle + (high - middle) / 2]);
		*(table[middle].row.offset <= offset ? &low : &high) = middle;
	}
	return (const struct op_rule *)&table[table[low].row.rule];
}
