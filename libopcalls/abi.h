// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the recorder and the runtime of one build share. The runtime asks over a socket for the
 * arena, and for a table of each binary. It writes records into the arena's blocks, which the
 * recorder empties.
 */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#include "libop/calls/format.h"
#include "libop/values/capture.h"

/* Holds the token, and then the abstract name of the socket. */
#define OPC_VARIABLE "OPCALLS_RECORDER"
#define OPC_LIBRARY "libopcalls.so"

enum {
	OPC_ABI = 1,
	OPC_TOKEN_SIZE = 32,
	OPC_BLOCK_SIZE = 64 << 10,
	OPC_BLOCKS = 16384, /* each running thread holds one */
	OPC_MAX_FULL = 512, /* with so many waiting for the recorder, threads wait too */
	OPC_MAX_NAME = 4096,
	OPC_UNKNOWN_SYMBOL = 1, /* for code outside every known binary */
};

enum opc_block_state {
	OPC_FREE,
	OPC_TAKEN, /* its header is being written */
	OPC_LIVE,
	OPC_FULL,
};

struct opc_process {
	uint32_t id, parent, origin, pid;
	uint32_t program; /* an image */
	uint32_t foreign; /* its PIDs are not the recorder's */
	uint64_t started;
};

struct opc_block_head {
	/* The records fill `cursor - base` bytes. These are addresses in the thread's process. */
	uint64_t cursor, base;
	/* Under -t, records past the first `stable` bytes can be taken back, which is counted. */
	uint32_t stable, rewinds;
	uint64_t first_time;
	uint32_t stream, number, tid, level;
	struct opc_process process;
	char task_name[16];
};

struct opc_block {
	struct opc_block_head head;
	uint8_t records[OPC_BLOCK_SIZE - sizeof(struct opc_block_head)];
};

/*
 * The runtime blocks signals while it works. Under -k it adds these to the `how` of those two calls
 * of rt_sigprocmask, which ignores them, so that a trace of the kernel shows what work is its own.
 */
#define OPC_WORK_BEGINS (UINT64_C(0x6f706301) << 32)
#define OPC_WORK_ENDS (UINT64_C(0x6f706302) << 32)

struct opc_settings {
	uint32_t uses_tsc;
	uint32_t estimates;   /* no return address is to be changed */
	uint32_t has_filters; /* so some frames may be hidden */
	/* The levels of calls to record from a thread's start, and from a function of -F. */
	uint32_t outer_budget, budget;
	uint64_t min_ticks;
	uint32_t marks_work;
};

struct opc_arena {
	struct opc_settings settings;
	pthread_mutex_t life; /* robust; the recorder holds it */
	uint32_t processes, streams, blocks_used, blocks_full;
	uint32_t troubles;
	uint64_t lost[OP_LOST_CAUSES];
	uint32_t states[OPC_BLOCKS];
	struct opc_block blocks[OPC_BLOCKS] __attribute__((aligned(4096)));
};

enum opc_trouble {
	OPC_CANNOT_PATCH = 1,
	OPC_NO_STUBS = 2,
	OPC_TOO_MANY_OBJECTS = 4,
	OPC_HAS_WAITED = 8,
	OPC_BOUND_APART = 16,
	OPC_NO_TABLE = 32,
};

enum opc_symbol_flag {
	OPC_CHOSEN = 1,	     /* by -F */
	OPC_MUTED = 2,	     /* by -N */
	OPC_SEES_CALLER = 4, /* it acts on its return address, which must stay */
	OPC_CATCHES = 8,     /* it is not recorded, but tells that an exception has been caught */
	OPC_NAMELESS = 16,
};

struct opc_symbol {
	uint64_t start; /* at link time */
	uint32_t size, id, flags;
	uint32_t captures; /* their distance from this structure, or 0 */
};

struct opc_captures {
	uint32_t arguments, results;
	struct op_capture at[];
};

/* The jump of a PLT entry, or the NOPs that begin a function. */
struct opc_patch {
	uint64_t address;
	uint32_t symbol; /* an index */
	uint16_t size, is_jump;
};

/* The symbols ascend. The patches follow them, and ascend too. Then come the captures. */
struct opc_table {
	uint32_t image, symbol_count, patch_count;
	struct opc_symbol unknown; /* stands for all other code */
	struct opc_symbol symbols[];
};

enum opc_request_kind {
	OPC_HELLO,    /* the answer comes with the arena */
	OPC_OBJECT,   /* with a table */
	OPC_SNAPSHOT, /* from opcalls, with a file to fill; the answer is an error's text */
};

struct opc_request {
	uint32_t abi, kind;
	char token[OPC_TOKEN_SIZE];
	uint32_t pid, is_program;
	uint64_t address, fingerprint;
	char name[OPC_MAX_NAME];
};

struct opc_answer {
	uint64_t size; /* of the file that comes with it */
	struct opc_process process;
};

/*
 * A loaded binary is recognized by its program headers, and then the contents of its notes, which
 * hold any build ID. This adds bytes to their FNV-1a hash, which begins at 0.
 */
static inline uint64_t opc_fingerprint(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): parts of words
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
	return hash;
}
