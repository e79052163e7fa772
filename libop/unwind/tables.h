// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The unwind tables of the binaries that stacks have passed through, in a bounded run of cells that
 * the BPF program may be reading too. Those that were used longest ago make room for new ones.
 */
#pragma once

#include "libop/base/map.h"
#include "libop/unwind/table.h"

#define OP_DEFAULT_TABLE_MEMORY (UINT64_C(24) << 20)

/* Where tables lie. Without `cells`, memory is taken as it is needed. */
struct op_table_memory {
	union op_cell *cells;
	size_t capacity;	     /* in cells */
	struct op_bpf_space *spaces; /* NULL without BPF; all are withdrawn before tables move */
};

struct op_table {
	uint32_t first, cells; /* without cells, there was no room */
	uint32_t rows;
	uint64_t used; /* the time; if there was no room, that of the attempt */
};

/* Zero it, and set the first two members. */
struct op_tables {
	struct op_table_memory memory;
	struct op_meanwhile meanwhile;

	struct op_map by_key;
	size_t filled;
	bool owns_cells;
};

/* Tells a file, as it is now, from all others. A build ID would not do: anyone can copy it. */
uint64_t op_table_key(int fd);
/* NULL if the table has to be loaded. It counts as used. Tables move when another is loaded. */
const struct op_table *op_tables_find(struct op_tables *tables, uint64_t key, uint64_t time);
/* Compiles the file's table. NULL without memory. */
const struct op_table *op_tables_load(struct op_tables *tables, uint64_t key, int fd,
				      uint64_t time);
void op_tables_free(struct op_tables *tables);
