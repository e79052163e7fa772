// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_kernel.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/ftrace/datafile.h"
#include "libop/ftrace/drain.h"
#include "utils/calls/record_kernel_calls.h"

enum {
	USUAL_BUFFER = 4 << 20
};

/* These lie on the way to every system call or back, and would use up a level of -K. */
static const char *const passages[] = {
	"x64_sys_call",
	"do_el0_svc",
	"el0_svc_common*",
	"invoke_syscall*",
	"*exit_to_user_mode_prepare",
	"fpregs_assert_state_consistent",
	NULL,
};

struct record_kernel {
	const struct record_options *options;
	struct op_ftrace_session session;
	struct op_trace_datafile file;
	struct op_drain *drain;
	char path[PATH_MAX]; /* no file ever has this name */
};

static int add_all(struct op_list *to, const struct op_list *from)
{
	op_vec_each(text, from)
		if (op_list_add(to, *text))
			return -1;
	return 0;
}

static int make_plan(struct op_ftrace_plan *plan, const struct record_options *options, pid_t pid,
		     struct op_error *error)
{
	const struct record_kernel_globs *globs = &options->kernel_globs;
	char marks[80];

	*plan = (struct op_ftrace_plan){
		.tracer = strdup("function_graph"),
		.clock = strdup("mono"),
		.depth = options->kernel_depth,
		.needless = globs->only.len ? NULL : passages,
		.children = true,
		.skip_unknown = true,
		.buffer_kb = (options->kernel_buffer ?: USUAL_BUFFER) >> 10,
	};
	if (!plan->tracer || !plan->clock || op_vec_push(&plan->tasks, pid) ||
	    op_list_add(&plan->options, "nofuncgraph-irqs") ||
	    add_all(&plan->roots, &globs->roots) || add_all(&plan->only, &globs->only) ||
	    add_all(&plan->never, &globs->never))
		return op_fail_memory(error);
	snprintf(marks, sizeof(marks), "how == %" PRIu64 " || how == %" PRIu64,
		 OPC_WORK_BEGINS | SIG_SETMASK, OPC_WORK_ENDS | SIG_SETMASK);
	if (op_ftrace_plan_event(plan, "syscalls:" RECORD_KERNEL_MARK, false, error) ||
	    op_ftrace_plan_filter(plan, marks, error))
		return -1;
	return op_ftrace_plan_resolve(plan, error);
}

static int start(struct record_kernel *kernel, pid_t pid, const char *dir, struct op_error *error)
{
	OP_GUARD(op_ftrace_plan_free) struct op_ftrace_plan plan = { 0 };
	struct op_ftrace_session *session = &kernel->session;

	if (op_ftrace_mount(error) || make_plan(&plan, kernel->options, pid, error) ||
	    op_ftrace_begin(session, &plan, false, error))
		return -1;
	if (op_make_dirs(dir, 0777))
		return op_fail_errno(error, "cannot make the directory %s", dir);
	snprintf(kernel->path, sizeof(kernel->path), "%s/kernel.dat", dir);
	if (op_trace_datafile_open(&kernel->file, kernel->path, session->cpus, error) ||
	    op_drain_open(&kernel->drain, session, kernel->file.parts.at, false, error) ||
	    op_drain_start(kernel->drain, error))
		return -1;
	return op_ftrace_switch(session, true, error);
}

int record_kernel_start(struct record_kernel **started, const struct record_options *options,
			pid_t pid, const char *dir, struct op_error *error)
{
	struct record_kernel *kernel = *started = calloc(1, sizeof(*kernel));
	struct op_error why;

	if (!kernel)
		return op_fail_memory(error);
	kernel->options = options;
	kernel->session = OP_FTRACE_NO_SESSION;
	if (start(kernel, pid, dir, &why))
		return op_fail(error, why.code, "-k cannot trace the kernel: %s", why.message);
	return 0;
}

static int collect(struct record_kernel *kernel, struct op_error *error)
{
	const struct op_map no_names = { 0 };

	if (op_ftrace_switch(&kernel->session, false, error) ||
	    op_drain_finish(kernel->drain, error))
		return -1;
	return op_trace_datafile_describe(&kernel->file, &kernel->session, &no_names, error);
}

static int restore(struct record_kernel *kernel, struct op_error *error)
{
	op_drain_free(kernel->drain);
	kernel->drain = NULL;
	return op_ftrace_end(&kernel->session, error);
}

static int merge(struct record_kernel *kernel, struct op_table_maker *maker,
		 struct opc_arena *arena, struct op_error *error)
{
	OP_GUARD(op_trace_close) struct op_trace_file file = { .fd = -1 };
	int fd = op_trace_datafile_join(&kernel->file, error);
	uint64_t lost = 0;

	if (fd < 0 || op_trace_adopt(&file, fd, kernel->path, error) ||
	    record_kernel_calls(&file, &kernel->options->kernel_globs, maker, &arena->streams,
				&lost, error))
		return -1;
	arena->lost[OP_LOST_KERNEL] = lost;
	if (lost)
		op_warn("opcalls: warning: %" PRIu64 " of the kernel's events were lost; a larger "
			"--kernel-buffer or a smaller -K loses fewer",
			lost);
	return 0;
}

/* The calls are worth having even if tracefs cannot be restored. */
int record_kernel_finish(struct record_kernel *kernel, struct op_table_maker *maker,
			 struct opc_arena *arena, struct op_error *error)
{
	struct op_error why, restoring;
	bool is_collected = collect(kernel, &why) == 0;
	bool is_restored = restore(kernel, &restoring) == 0;

	if (is_collected && merge(kernel, maker, arena, &why) == 0)
		return is_restored ? 0 : op_fail(error, restoring.code, "%s", restoring.message);
	op_calls_note(maker->writer, "the kernel's functions are missing: %s", why.message);
	op_error_set(error, why.code, "the trace lacks the kernel's functions: %s", why.message);
	if (!is_restored)
		op_error_append(error, "\n%s", restoring.message);
	return -1;
}

void record_kernel_free(struct record_kernel *kernel)
{
	struct op_error error;

	if (!kernel)
		return;
	if (restore(kernel, &error))
		op_warn("opcalls: warning: %s", error.message);
	op_trace_datafile_free(&kernel->file);
	free(kernel);
}
