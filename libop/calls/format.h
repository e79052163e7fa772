// SPDX-License-Identifier: GPL-2.0-or-later
/* The numbers of doc/calls-format.md. The runtime and its assembly use them too. */
#pragma once

#define OP_CALLS_FILE "calls"
#define OP_CALLS_DEFAULT_DIR "opcalls.data"
#define OP_CALLS_MAGIC "\x89OPCALL\n"

/* The low bits of a record's head, and what fits the rest. */
#define OP_CALLS_RETURN 0
#define OP_CALLS_CALL 1
#define OP_CALLS_WIDE_CALL 2
#define OP_CALLS_EXTENDED 3
#define OP_CALLS_KIND_BITS 2
#define OP_CALLS_MAX_DELTA 0x3fff

#ifndef __ASSEMBLER__

enum {
	OP_CALLS_VERSION = 1,
	OP_CALLS_CHUNK_DEFINITIONS = 1,
	OP_CALLS_CHUNK_CALLS = 2,
	OP_CALLS_CHUNK_END = 4,
	OP_CALLS_CHUNK_CONTINUES = 0x100,
	OP_CALLS_MAX_LISTED = 1024, /* in a stack */
	OP_CALLS_MAX_DEPTH = 1 << 20,
	OP_CALLS_MAX_SYMBOLS = 1 << 24,
};

enum op_calls_extended {
	OP_CALLS_TIME = 1,
	OP_CALLS_UNWOUND,
	OP_CALLS_ESTIMATED,
	OP_CALLS_VALUES,
	OP_CALLS_STACK,
	OP_CALLS_LOSS,
	OP_CALLS_EXIT,
};

enum op_calls_stack_cause {
	OP_STACK_AT_START = 1,
	OP_STACK_SWITCHED,
	OP_STACK_INHERITED,
	OP_STACK_AFTER_GAP,
};

enum op_calls_definition {
	OP_DEFINE_FACT = 1,
	OP_DEFINE_NOTE,
	OP_DEFINE_CLOCK,
	OP_DEFINE_IMAGE,
	OP_DEFINE_SYMBOLS,
	OP_DEFINE_SHAPE,
	OP_DEFINE_PROCESS,
	OP_DEFINE_STREAM,
	OP_DEFINE_NAME,
	OP_DEFINE_ENDING,
	OP_DEFINE_LOSS,
};

enum op_calls_coverage {
	OP_COVER_MCOUNT = 1,
	OP_COVER_FENTRY = 2,
	OP_COVER_CYG = 4,
	OP_COVER_PATCHABLE = 8,
	OP_COVER_PATCHED = 16,
	OP_COVER_LIBRARY_CALLS = 32,
	OP_COVER_PROGRAM = 64,
	OP_COVER_FUNCTIONS = OP_COVER_MCOUNT | OP_COVER_FENTRY | OP_COVER_CYG | OP_COVER_PATCHED,
};

enum op_calls_symbol_flag {
	OP_CALLS_IS_LIBRARY_CALL = 1,
	OP_CALLS_IS_DATA = 2,
	OP_CALLS_IS_KERNEL = 4,
	OP_CALLS_IS_SCHEDULING = 8,
};

enum op_calls_origin {
	OP_ORIGIN_EXEC = 1,
	OP_ORIGIN_FORK,
	OP_ORIGIN_SHARED,
};

enum op_calls_ending {
	OP_ENDED_BY_EXIT = 1,
	OP_ENDED_BY_SIGNAL,
	OP_ENDED_BY_EXEC,
	OP_ENDED_SOMEHOW,
};

enum op_calls_loss {
	OP_LOST_RECORDS = 1,
	OP_LOST_TOO_DEEP,
	OP_LOST_SCHEDULING,
	OP_LOST_KERNEL,
	OP_LOST_CAUSES
};

enum op_calls_level {
	OP_LEVEL_PROGRAM,
	OP_LEVEL_KERNEL = 4, /* those in between are for signal handlers */
	OP_LEVEL_SCHEDULING,
	OP_LEVELS
};

#endif
