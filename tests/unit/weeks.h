// SPDX-License-Identifier: GPL-2.0-or-later
/* Segments as the daemon writes them, and a way to watch a job between its system calls. */
#pragma once

#include "tests/unit/segments.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "libop/base/clock.h"
#include "libop/store/range.h"

#define SLICE (5 * OP_SECOND)
#define MINUTE (60 * OP_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

struct plan {
	const char *name, *boot;
	uint64_t time, clock_offset;
	size_t slices, samples; /* in each slice */
	const char *needs;	/* the identity of one more binary */
	bool mixed;		/* with timed samples, waits and losses */
};

static inline void add_slice(struct op_writer *writer, const struct plan *plan, uint64_t start)
{
	for (size_t n = 0; n < plan->samples; n++) {
		struct op_sample sample = some_sample(op_writer_catalog(writer), true);
		bool timed = plan->mixed && !below(8);

		sample.time = start + below(SLICE);
		if (timed && !below(4)) {
			sample.place.state = OP_STATE_BLOCKED;
			sample.weight = 1 + below(3 * MINUTE);
		}
		require(!(timed ? op_writer_add_timed : op_writer_add)(writer, &sample, &error));
	}
	if (plan->mixed && !below(3))
		op_writer_lose(writer, below(OP_LOSSES), 1 + below(100), start + below(SLICE));
	require(!op_writer_flush(writer, &error));
}

/* Writes the slices into the current directory, and leaves the segment growing. */
static inline struct op_writer *begin_planned(struct plan plan)
{
	struct op_recording recording = { START_TIME, plan.clock_offset, .boot_id = plan.boot,
					  .tool = OP_DAEMON_TOOL };
	op_auto_list struct op_list names = { 0 };

	require(!mkdir("new", 0700));
	op_auto_close int dir = open("new", O_RDONLY | O_CLOEXEC);
	struct op_writer *writer =
		op_writer_open(dir, &(struct op_access){ 0 }, true, &recording, &error);

	require(writer && !op_session_list(dir, ".", &names) && names.len == 1);
	require(!renameat(dir, names.at[0], AT_FDCWD, plan.name) && !rmdir("new"));
	if (plan.needs)
		op_catalog_add(
			op_writer_catalog(writer), OP_IMAGE,
			&(struct op_image){ OP_IMAGE_FILE, "/bin/b", .identity = plan.needs });
	for (size_t i = 0; i < plan.slices; i++)
		add_slice(writer, &plan, plan.time + i * SLICE);
	return writer;
}

static inline void write_planned(struct plan plan)
{
	finish(begin_planned(plan));
}

static inline uint64_t size_of(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : (uint64_t)status.st_size;
}

/*
 * Runs `job` in a child that is halted before each of its system calls, where `look` sees what a
 * kill would leave. The child is killed once that returns false. Returns the number of halts.
 */
static inline size_t watch(void (*job)(void), bool (*look)(size_t halt))
{
	pid_t child = fork();
	size_t halts = 0;
	int status;

	require(child >= 0);
	if (!child) {
		if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL) && !raise(SIGSTOP))
			job();
		_exit(0);
	}
	require(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	for (bool entry = true; WIFSTOPPED(status); entry = !entry) {
		if (entry && !look(halts++))
			kill(child, SIGKILL);
		else
			require(!ptrace(PTRACE_SYSCALL, child, NULL, NULL));
		require(waitpid(child, &status, 0) == child);
		require(!WIFSTOPPED(status) || WSTOPSIG(status) == SIGTRAP);
	}
	return halts;
}
