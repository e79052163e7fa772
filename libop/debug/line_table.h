/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A unit's line table, of DWARF 2 to 5, read as a stream. libdw stores and sorts every row, which
 * is slow, mixes the rows of discarded functions in with the live ones, and drops the files'
 * checksums.
 */
#pragma once

#include "libop/base/vec.h"
#include "libop/debug/sections.h"

struct op_line_file {
	const char *name; /* NULL if it cannot be read */
	uint64_t dir;
	const uint8_t *checksum; /* MD5, or NULL */
	const char *path;	 /* for the caller's use */
};

struct op_line_files {
	struct op_line_file *at;
	size_t len, cap;
};

/* A zeroed one is empty. Files are numbered as the rows number them. */
struct op_line_table {
	const char *unit_dir;
	struct op_line_files dirs, files;
	struct op_cursor program;

	uint8_t step, line_range, first_special;
	int8_t line_base;
	bool statements; /* by default, rows begin one */
	const uint8_t *operand_counts;
};

/* The addresses from `start` up to `end` belong to one line. */
struct op_line_span {
	uint64_t start, end;
	struct op_line {
		uint32_t file, number;
		bool toggled; /* whether it begins a statement is not as the table's default */
	} line, opening;      /* the last for `start`; and its first statement, or else its first */
};

struct op_line_cursor {
	const struct op_line_table *table;
	struct op_cursor program; /* `failed` tells of damage */
	uint64_t lowest;

	uint64_t address;
	struct op_line line;
	bool in_sequence, discarded;
	struct op_line_span span;
};

/* `unit_dir` may be NULL. A damaged table gets a failed program. -1 without memory. */
int op_line_table_open(struct op_line_table *table, const struct op_sections *sections,
		       uint64_t offset, const char *unit_dir);
void op_line_table_free(struct op_line_table *table);
/* Writes a file's normalized path. False if it has none, or a longer one. */
bool op_line_table_path(const struct op_line_table *table, const struct op_line_file *file,
			char *path, size_t size);

/* Linkers move discarded code to 0 or thereabouts, so sequences below `lowest` are left out. */
struct op_line_cursor op_line_table_begin(const struct op_line_table *table, uint64_t lowest);
/* False at the end. Spans are never empty, and ascend within each sequence. */
bool op_line_table_next(struct op_line_cursor *cursor, struct op_line_span *span);
