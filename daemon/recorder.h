// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One recording, from a source to a session's segments. operf and oprofiled both run it like this:
 *
 *	op_recorder_create(); op_recorder_open(); op_recorder_start();
 *	whenever op_recorder_fd() is readable: op_recorder_step();
 *	op_recorder_stop(); op_recorder_free();
 *
 * After any failure, call op_recorder_abort() and op_recorder_free().
 * Callers should ignore or block SIGXFSZ.
 */
#pragma once

#include "daemon/source/source.h"
#include "libop/attribute/kernel.h"
#include "libop/base/text.h"
#include "libop/keep/keeper.h"
#include "libop/store/writer.h"

/* It is copied, but what it points to must outlive the recorder. */
struct op_recorder_config {
	struct op_source_config source;
	struct op_kernel_config kernel;
	const struct op_list
		*images; /* keep only samples in these binaries (globs), unless empty */
	struct op_keeper_config keep;
	struct op_access access;
	unsigned separate; /* op_separate */
	bool binned;	   /* keep no time per sample */
	bool unattended;   /* follow the wall clock's steps, and explain hold-ups in a note */
	uint64_t flush_interval;
	const char *tool, *command;
};

struct op_recorder;

/* Opens the source, which `open_source` makes (see op_backend_source()), with sampling off. */
struct op_recorder *op_recorder_create(const struct op_recorder_config *config,
				       op_source_open_fn *open_source, struct op_error *error);
/* Begins a segment in the session whose directory is open as `dir`; the caller keeps `dir`. */
int op_recorder_open(struct op_recorder *recorder, int dir, struct op_error *error);
/* op_launch_prepare(), in the way that the source needs. */
int op_recorder_launch(struct op_recorder *recorder, struct op_launch *launch, char **argv,
		       const struct op_launch_state *state, struct op_error *error);
/* Turns sampling on. For OP_SCOPE_COMMAND, `child` is the process that has yet to call exec. */
int op_recorder_start(struct op_recorder *recorder, pid_t child, struct op_error *error);

/* The method that the source has settled on, if it takes stacks. */
enum op_unwind op_recorder_unwinding(const struct op_recorder *recorder);
/* Readable when there is work, and at least every 200 ms. */
int op_recorder_fd(const struct op_recorder *recorder);
int op_recorder_step(struct op_recorder *recorder, struct op_error *error);

/* Returns once every sample taken before the call is readable and on its disk, binaries too. */
int op_recorder_dump(struct op_recorder *recorder, struct op_error *error);
/* Writes every sample so far and ends the segment. Sampling goes on: op_recorder_open() is next. */
int op_recorder_close(struct op_recorder *recorder, struct op_error *error);
/* Makes the next segment the start of a new recording. */
void op_recorder_renew(struct op_recorder *recorder);
/* Turns sampling off, writes every sample and ends the segment. */
int op_recorder_stop(struct op_recorder *recorder, bool sync, struct op_error *error);
/* Ends the segment, if it can, with the reason. Returns the lost samples that it cannot state. */
uint64_t op_recorder_abort(struct op_recorder *recorder, const char *reason);
/* Writes a note on an earlier recorder's failure at `wall_time`, and what that could not state. */
int op_recorder_state_gap(struct op_recorder *recorder, const char *note, uint64_t lost,
			  uint64_t wall_time, struct op_error *error);
/* Fails with ENOENT if the segment has been deleted. */
int op_recorder_check(const struct op_recorder *recorder, struct op_error *error);

/* Over all of the recorder's segments. */
struct op_writer_totals op_recorder_totals(const struct op_recorder *recorder);
/* The samples that were taken and should have been kept. */
uint64_t op_recorder_lost(const struct op_writer_totals *totals);
/* Appends OProfile's "Nr. ...: N" lines of totals and losses to a log. */
void op_recorder_log_totals(const struct op_recorder *recorder, FILE *log);
void op_recorder_free(struct op_recorder *recorder);
