// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the very build that was sampled, and its separate debug file. */
#pragma once

#include <limits.h>
#include <time.h>

#include "libop/image/elf.h"
#include "libop/image/search.h"

#define OP_SHARED_DWARF_LINK ".gnu_debugaltlink"

enum op_binary_state {
	OP_BINARY_FOUND,
	OP_BINARY_MISSING,
	OP_BINARY_UNREADABLE,
	OP_BINARY_CHANGED,	/* the file is another build */
	OP_BINARY_UNIDENTIFIED, /* nothing says which build was sampled */
	OP_BINARY_NOT_ELF,
	OP_BINARY_MISPLACED, /* the kernel arranged the module's code in an unknown way */
};

/* A zeroed one is closed. */
struct op_binary {
	struct op_elf file, debug; /* `debug` is open only if it adds something */
	struct op_elf shared;	   /* the DWARF that dwz has moved out of either */
	struct op_elf mini;	   /* the symbols in .gnu_debugdata, if there are no others */
	char path[PATH_MAX], debug_path[PATH_MAX], shared_path[PATH_MAX];
	struct op_identity shared_identity;
	char recorded_path[PATH_MAX]; /* under the search's root; it may hold another build */
	struct timespec modified;
};

/*
 * Opens a file with that identity, or any file at all if `identity` is NULL. `file` is the first
 * of: the kept copy, the file at the recorded path, one in the search's directories, and
 * debuginfod's. If another of them tells more, as an unstripped one does, it becomes `debug`.
 */
enum op_binary_state op_binary_open(struct op_binary *binary, const struct op_search *search,
				    const char *path, const char *identity);
void op_binary_close(struct op_binary *binary);

/* Which of the two files to read. */
const struct op_elf *op_binary_symbols(const struct op_binary *binary);
const struct op_elf *op_binary_lines(const struct op_binary *binary);
