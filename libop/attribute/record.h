// SPDX-License-Identifier: GPL-2.0-or-later
/* What a source reports: samples, and the changes to processes that give them meaning. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libop/store/sample.h"
#include "libop/unwind/walker.h"

enum {
	OP_MAX_STACK_DEPTH = OP_BPF_MAX_FRAMES - 1,
	OP_COMM_SIZE = 16
};

enum op_record_type {
	OP_RECORD_SAMPLE,
	OP_RECORD_MAP,	/* executable memory was mapped over whatever was there */
	OP_RECORD_FORK, /* a thread began, and a process too if its pid is not its parent's */
	OP_RECORD_EXEC, /* the process has no mappings; the next file that it maps is its program */
	OP_RECORD_NAME, /* the thread was renamed */
	OP_RECORD_EXIT, /* the thread ended */
	OP_RECORD_FOUND, /* the thread was already running; a new process's mappings follow */
	OP_RECORD_LOSS,
	OP_RECORD_GAP,	  /* records were dropped, so no mapping can be trusted, */
	OP_RECORD_RESYNC, /* until this one, which FOUND records for everything follow */
	/* A BPF program or the like. `map` has its range, and its name as the path. */
	OP_RECORD_CODE_ADDED,
	OP_RECORD_CODE_REMOVED,
	/* For time off the CPU: the thread has entered `state`, */
	OP_RECORD_SWITCH,
	/* and `sample` shows where it waits: from the kernel just before, or else from meanwhile.
	 */
	OP_RECORD_WAIT_STACK,
	OP_RECORD_CGROUP, /* one was made. `map` has its path, and its ID as the inode */
	OP_RECORD_NOTE,	  /* something that every report is to say */
};

struct op_sample_record {
	uint64_t address;
	uint64_t count;
	uint64_t weight; /* 0 for `count` times the event's period */
	uint32_t event;	 /* an index into the recording's events */
	uint32_t cpu;
	bool kernel;
	/*
	 * The callers, innermost first; the first `kernel_depth` are in the kernel. Under a kernel
	 * sample, the first user address is where the thread entered the kernel. User addresses may
	 * have OP_WALKED_ bits.
	 */
	uint16_t depth, kernel_depth;
	enum op_stack_end stack_end; /* 0 if no stack was taken */
	const uint64_t *callers;
	const struct op_user_stack
		*user;	 /* unless NULL, the user's callers are to be found in it */
	uint64_t cgroup; /* its ID; 0 if unknown */
};

struct op_map_record {
	uint64_t start, size, offset;
	uint64_t inode, generation; /* 0 if unknown */
	const char *path;	    /* as the kernel gives it */
	const char *identity;	    /* NULL if the source does not know it */
	uint64_t device;	    /* only from a file of records; 0 if unknown */
};

struct op_record {
	uint64_t time; /* CLOCK_MONOTONIC */
	enum op_record_type type;
	uint32_t pid, tid;
	union {
		struct op_sample_record sample;
		struct op_map_record map;
		enum op_state state;
		const char *note; /* it lasts as long as the source */
		struct {
			uint32_t pid, tid;
		} parent;		 /* FORK */
		char name[OP_COMM_SIZE]; /* EXEC, NAME, FOUND */
		struct {
			enum op_loss cause;
			uint64_t count;
		} loss;
	};
};

static inline bool op_record_is_kernel_code(const struct op_record *record)
{
	return record->type == OP_RECORD_CODE_ADDED || record->type == OP_RECORD_CODE_REMOVED;
}

static inline bool op_record_has_sample(const struct op_record *record)
{
	return record->type == OP_RECORD_SAMPLE || record->type == OP_RECORD_WAIT_STACK;
}
