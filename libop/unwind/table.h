// SPDX-License-Identifier: GPL-2.0-or-later
/* Compiles a binary's CFI into a table of rows and rules (kernel/abi/unwind.h), and searches one.
 */
#pragma once

#include "kernel/abi/unwind.h"
#include "libop/base/pool.h"
#include "libop/base/util.h"

/* A table that is being made. A zeroed one is empty. */
struct op_draft {
	OP_VEC(struct op_row) rows; /* whose rules are IDs in the pool */
	struct op_pool rules;
	uint16_t recent_rules[256]; /* IDs, by a hash that is quicker than the pool's */
	size_t limit;		    /* in cells */
	int failure;		    /* ENOMEM, or E2BIG past the limit */
	/* Unless this is NULL, the rows lie in lent memory, and it is called when that is full. */
	void (*enlarge)(struct op_draft *draft);
};

/* A file without usable CFI gets a table too. Returns 0 or the draft's failure. */
int op_draft_compile(struct op_draft *draft, int fd, size_t limit, struct op_meanwhile meanwhile);
/* Gives a rule to the code from `offset` on, in place of any that rows from there on gave it. */
bool op_draft_add(struct op_draft *draft, uint64_t offset, const struct op_rule *rule);
size_t op_draft_cells(const struct op_draft *draft);
/* The table may begin at or before lent rows. */
void op_draft_write(const struct op_draft *draft, union op_cell *table);
void op_draft_free(struct op_draft *draft);

const struct op_rule *op_table_find(const union op_cell *table, uint32_t rows, uint64_t offset);
