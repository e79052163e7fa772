// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Unwind tables and the state of a walk, as the recorder and its BPF program share them. The two
 * are built together, and none of this is stored. doc/stacks.md describes the design.
 */
#pragma once

#include <linux/types.h>

/* DWARF's numbers. A caller's frame is found from these registers alone. */
#ifdef __aarch64__
#define OP_REGISTERS 32
#define OP_REG_SP 31
#define OP_REG_FP 29
#define OP_REG_SPARE 19
#define OP_REG_RETURN 30
#define OP_VDSO_SIZE 8192 /* at most */
#else
#define OP_REGISTERS 16
#define OP_REG_SP 7
#define OP_REG_FP 6
#define OP_REG_SPARE 3 /* rbx, which holds the frame during lazy binding */
#define OP_REG_RETURN 16
#endif
#define OP_ALL_REGISTERS ((__u32)((1ULL << OP_REGISTERS) - 1))

/* How to find the frame address (CFA), which is the caller's stack pointer. */
enum op_rule_kind {
	OP_RULE_NONE,	       /* nothing is known of this code */
	OP_RULE_PLAIN,	       /* a register plus `cfa_offset` */
	OP_RULE_INDIRECT,      /* the word at that address, plus `operand` */
	OP_RULE_PLT,	       /* as PLAIN, but 8 more from byte `operand` of each 16 */
	OP_RULE_CLONE,	       /* as PLAIN in the parent; the child has no caller */
	OP_RULE_FRAME_POINTER, /* it has no CFI, but is taken to keep a frame pointer */
	OP_RULE_VDSO,	/* the same for arm64's vDSO, unless the link register leads out of it */
	OP_RULE_SIGNAL, /* the kernel has saved all registers on the stack */
	OP_RULE_ROOT,	/* there is no caller */
	OP_RULE_UNSUPPORTED,
};

/* The operand of the two kinds of rule for which there is no CFI. */
enum op_rule_hint {
	OP_HINT_NONE,
	OP_HINT_PADDING, /* NONE: it only aligns the next function */
	OP_HINT_FRAMED,	 /* FRAME_POINTER: the frame is known to be there */
	OP_HINT_BARE,	 /* FRAME_POINTER: it is not, so the rule is PLAIN for an interrupted pc */
};

enum op_saved_value {
	OP_SAVED_RETURN,
	OP_SAVED_FP,
	OP_SAVED_SPARE,
	OP_SAVED_VALUES
};

/* Where a caller's value is. */
enum op_saved_place {
	OP_IN_PLACE,
	OP_AT_CFA,	/* plus `offset` */
	OP_AT_FP,	/* likewise */
	OP_IN_REGISTER, /* whose number is `offset` */
	OP_NOWHERE,	/* by the CFI's word */
	OP_OUT_OF_REACH,
};

struct op_rule {
	__s32 cfa_offset;
	__s32 offset[OP_SAVED_VALUES];
	__s16 operand;
	__u8 kind, cfa_register;
	__u8 place[OP_SAVED_VALUES];
	__u8 unused;
} __attribute__((aligned(8)));

/* A rule holds from this offset in the file until the next row's. The first row's is 0. */
struct op_row {
	__u32 offset;
	__u32 rule; /* the index of its first cell, from the start of the table */
};

/* A table is a run of cells: its rows, then its rules. */
union op_cell {
	struct op_row row;
	__u64 word;
};

#define OP_RULE_CELLS (sizeof(struct op_rule) / sizeof(union op_cell))

/* The registers of one frame. */
struct op_walk {
	__u64 pc;
	__u64 registers[OP_REGISTERS];
	__u32 known;   /* a bit for each register */
	__u16 exact;   /* the pc is an interrupted instruction, not a return address */
	__u16 chained; /* a frame pointer led here */
};

enum op_walk_result {
	OP_WALK_GOES_ON,
	OP_WALK_AT_ROOT,
	OP_WALK_TOO_DEEP,
	OP_WALK_NO_TABLE,
	OP_WALK_NO_FRAME, /* the frame pointer is not one */
	OP_WALK_BAD_RULE,
	OP_WALK_NO_REGISTER,
	OP_WALK_UNREADABLE,
	OP_WALK_FOREIGN, /* it is 32-bit code */
};

/* A frame is an address in user space with these above it. */
#define OP_WALKED_ADDRESS ((1ULL << 56) - 1)
#define OP_WALKED_EXACT (1ULL << 56)
#define OP_WALKED_SIGNAL (1ULL << 57)
#define OP_WALKED_UNTABLED (1ULL << 58) /* its caller is a guess, by the frame pointer */

/* The BPF program's constants. */
struct op_bpf_settings {
	__u64 max_frames;
	__u64 wake_interval; /* the nanoseconds between two wake-ups of the recorder by one CPU */
};

/* What the BPF program knows of a process. */

#define OP_BPF_SPACES 512
#define OP_BPF_MAPPINGS 255

struct op_bpf_mapping {
	__u64 start;
	__u32 size, offset;
	__u32 table, rows; /* its first cell; code without rows is walked by frame pointers */
};

/*
 * The slot of address space `id`, modulo OP_BPF_SPACES. `serial` is 0 while the slot or its tables
 * change, and new afterwards, so a walk is sound if it ends with the serial that it began with.
 */
struct op_bpf_space {
	__u64 serial, id;
	__u64 count;
	struct op_bpf_mapping mappings[OP_BPF_MAPPINGS]; /* sorted */
};

/* The records that it writes, in this order, just before the kernel writes the sample. */

#define OP_BPF_PIECE_SIZE 4096
#define OP_BPF_MAX_COPY (1 << 20)
#define OP_BPF_MAX_FRAMES 1025 /* the sample's own, and its callers */

enum op_bpf_record {
	OP_BPF_HANDOVER = 1, /* if it met code that it has no table for */
	OP_BPF_PIECE,	     /* then, for each readable page of the rest of the stack */
	OP_BPF_FRAMES,
};

struct op_bpf_handover {
	__u32 record, copy_size;
	__u64 copy_start;
	struct op_walk walk;
};

struct op_bpf_piece {
	__u32 record, at; /* in the copy */
	__u8 bytes[OP_BPF_PIECE_SIZE];
};

/* It ends after `depth` frames. A thread without a user stack has none, and is at its root. */
struct op_bpf_frames {
	__u32 record;
	__u16 result, depth;
	__u64 address; /* the sample's */
	__u64 space, serial;
	__u64 frames[OP_BPF_MAX_FRAMES];
};
