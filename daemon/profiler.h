// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's state: a session directory that it holds, a log, and a recorder while it samples. */
#pragma once

#include <sys/stat.h>

#include "daemon/control.h"
#include "daemon/outage.h"
#include "daemon/recorder.h"
#include "daemon/retainer.h"
#include "daemon/settings.h"
#include "libop/base/clock.h"

#define OP_DAEMON_LOG "oprofiled.log" /* in DIR/samples */
#define OP_DAEMON_SLICE (5 * OP_SECOND)

struct op_profiler_config {
	struct op_settings settings;
	char session_dir[PATH_MAX];
	uint64_t hz; /* 0 leaves the events' periods as they are */
	bool verbose;
	bool starts;	 /* sampling, without a request */
	bool foreground; /* it is a service */
};

struct op_profiler {
	const struct op_profiler_config *config;
	struct op_session_dir dir;
	enum op_backend backend;
	int module; /* open so that the module stays loaded through a pause */
	struct op_list images;
	struct op_recorder_config recording;
	struct op_recorder *recorder; /* NULL while paused */
	struct stat current;	      /* of the directory that it records into */
	struct op_outage outage;
	bool homeless;		/* it has lost its directory */
	struct op_buf warnings; /* that no reply has carried yet */
	struct op_retainer retainer;
	FILE *log;
	uint64_t next_sync;
};

/*
 * From then on it receives op_warn(). `config` must outlive the profiler. Call op_profiler_close()
 * even after a failure.
 */
int op_profiler_open(struct op_profiler *profiler, const struct op_profiler_config *config,
		     struct op_error *error);
/* Creates and locks the session directory, in place of any that it had. Sampling must be off. */
int op_profiler_take_dir(struct op_profiler *profiler, struct op_error *error);
/* Interrupts sampling until op_profiler_take_dir() succeeds. */
void op_profiler_lose_dir(struct op_profiler *profiler);
/* Carries out a request. A shutdown only stops sampling; the rest is for the caller. */
int op_profiler_handle(struct op_profiler *profiler, enum op_request_kind kind, const char *name,
		       struct op_error *error);
/* Adds the state, the settings and the waiting warnings to a reply. */
void op_profiler_report(struct op_profiler *profiler, struct op_reply *reply);
/* Call it when op_recorder_fd() is readable. A failure interrupts sampling. */
void op_profiler_step(struct op_profiler *profiler);
/* Call it once a second. It notices a deleted or moved session, and resumes after a failure. */
void op_profiler_tend(struct op_profiler *profiler);
/* Begins a new segment and opens the log again, for when either has been moved. */
void op_profiler_reopen(struct op_profiler *profiler);
OP_PRINTF(2, 3) void op_profiler_log(struct op_profiler *profiler, const char *format, ...);
/* Releases the directory. Sampling must be off. */
void op_profiler_close(struct op_profiler *profiler);
