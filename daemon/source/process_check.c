// SPDX-License-Identifier: GPL-2.0-or-later
/* What the process source can give, and whether this machine lets it. */
#include <inttypes.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "daemon/source/process.h"
#include "daemon/source/process_sampler.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

#define SHORTEST_PERIOD (100 * OP_MICROSECOND)
#define YAMA "/proc/sys/kernel/yama/ptrace_scope"

static int check_proc(struct op_error *error)
{
	char line[128] = "";

	if (readlink("/proc/self", line, sizeof(line) - 1) < 0 ||
	    strtol(line, NULL, 10) != getpid())
		return op_fail(error, ENOENT,
			       "--backend=process needs the /proc of its own PID namespace: mount "
			       "that, as `unshare --mount-proc` does.");
	if (op_read_line(AT_FDCWD, "/proc/thread-self/schedstat", line, sizeof(line)) ||
	    strcmp(line, "0 0 0") == 0 || access("/proc/thread-self/children", R_OK))
		return op_fail(error, ENOSYS,
			       "--backend=process needs a kernel with CONFIG_SCHED_INFO and "
			       "CONFIG_PROC_CHILDREN.");
	return 0;
}

static int try_tracing(pid_t child, struct op_error *error)
{
	long scope = op_read_number(YAMA, 0);
	const char *refused = NULL;
	char byte;

	if (ptrace(PTRACE_SEIZE, child, 0, 0))
		refused = "ptrace";
	else if (!process_read_memory(child, (uintptr_t)&byte, &byte, 1))
		refused = "process_vm_readv";
	if (!refused)
		return 0;
	op_error_set_errno(error, "--backend=process needs %s, which fails", refused);
	if (scope == 2)
		op_error_append(error, ". Have root run `sysctl kernel.yama.ptrace_scope=1`.");
	else if (scope > 2)
		op_error_append(error, ". kernel.yama.ptrace_scope is 3 until the next boot.");
	else
		op_error_append(error, ". Allow it in the seccomp filter (in a container, "
				       "--cap-add=SYS_PTRACE), and run operf under no debugger.");
	return -1;
}

static int check_tracing(struct op_error *error)
{
	pid_t parent = getpid(), child = fork();

	if (child < 0)
		return op_fail_errno(error, "cannot start a process");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (getppid() == parent)
			pause();
		_exit(0);
	}
	int result = try_tracing(child, error);

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return result;
}

int process_check_target(pid_t pid, struct op_error *error)
{
	op_auto_close int proc = op_proc_open((uint32_t)pid);
	/* This takes the same right as attaching does. */
	op_auto_close int memory = openat(proc, "mem", O_RDONLY | O_CLOEXEC);

	if (memory >= 0 || (errno != EACCES && errno != EPERM))
		return 0;
	op_error_set_errno(error, "cannot sample process %d through ptrace", pid);
	if (op_read_number(YAMA, 0))
		op_error_append(error, ". Let operf start the program; or, if it is yours, have "
				       "root run `sysctl kernel.yama.ptrace_scope=0`.");
	else
		op_error_append(error, ". Only root may profile another user's process, or one "
				       "that is not dumpable.");
	return -1;
}

int op_process_resolve(struct op_event_list *events, uint64_t hz, enum op_unwind unwind,
		       struct op_error *error)
{
	struct op_event_spec *spec = events->at;
	const char *asked = events->len && spec->type->counts_cycles ? spec->type->name : NULL;

	op_events_prefer_timer(events);
	for (size_t i = 0; i < events->len; i++)
		if (!op_event_is_timer(&spec[i]))
			return op_fail(error, EOPNOTSUPP,
				       "--backend=process has only the event TIMER, and not %s.",
				       spec[i].type->name);
	if (events->len > 1 || !spec->user)
		return op_fail(error, EOPNOTSUPP,
			       "--backend=process has one timer, which samples user code.");
	if (unwind == OP_UNWIND_BPF)
		return op_fail(error, EOPNOTSUPP,
			       "--backend=process copies stacks, so leave out --unwind=bpf.");
	if (check_proc(error) || check_tracing(error))
		return -1;
	if (asked && strcmp(asked, "default") != 0)
		op_warn("note: --backend=process cannot count %s; using the timer.", asked);
	spec->kernel = false;
	if (hz)
		spec->count = spec->period = OP_SECOND / hz;
	if (spec->period < SHORTEST_PERIOD) {
		spec->count = spec->period = SHORTEST_PERIOD;
		op_warn("note: sampling at %" PRIu64 " Hz, the limit of --backend=process.",
			OP_SECOND / SHORTEST_PERIOD);
	}
	return 0;
}
