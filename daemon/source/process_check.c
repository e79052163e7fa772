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
#include "libop/base/trial.h"

#define SHORTEST_PERIOD (100 * OP_MICROSECOND)
#define YAMA "/proc/sys/kernel/yama/ptrace_scope"

int op_process_check_proc(struct op_error *error)
{
	op_auto_close int self = op_proc_open((uint32_t)getpid());
	char line[128] = "";

	if (self < 0 || access("/proc/thread-self", F_OK))
		return op_fail(
			error, ENOENT,
			"it needs the /proc of this PID namespace, which `mount -t proc proc "
			"/proc` gives");
	if (op_read_line(AT_FDCWD, "/proc/thread-self/schedstat", line, sizeof(line)) ||
	    strcmp(line, "0 0 0") == 0 || access("/proc/thread-self/children", R_OK))
		return op_fail(error, ENOSYS,
			       "it needs a kernel with CONFIG_SCHED_INFO and CONFIG_PROC_CHILDREN");
	return 0;
}

static int seize(void *unused, int pid)
{
	(void)unused;
	return ptrace(PTRACE_SEIZE, pid, NULL, NULL) ? errno : 0;
}

/* The target is the trial's own child, which ends when the pipe is closed. */
static int try_tracing(void *unused, int as_sibling)
{
	int ends[2];
	char none;

	if (seize(unused, 0) != ESRCH)
		return OP_FILTERED;
	prctl(PR_SET_DUMPABLE, 1);
	pid_t target = pipe(ends) ? -1 : fork();

	if (target < 0)
		return OP_UNTRIED;
	if (!target) {
		close(ends[1]);
		_exit((int)read(ends[0], &none, 1));
	}
	int outcome = as_sibling ? op_attempt(seize, NULL, target) : seize(NULL, target);

	close(ends[1]);
	waitpid(target, NULL, 0);
	return outcome;
}

int op_process_try_tracing(bool other_than_child)
{
	return op_attempt(try_tracing, NULL, other_than_child);
}

/* The kernel lets any process read itself. */
static int try_reading(void *unused, int word)
{
	int copy;

	(void)unused;
	if (process_read_memory(getpid(), (uintptr_t)&word, &copy, sizeof(copy)))
		return 0;
	return errno == ENOSYS && prctl(PR_GET_SECCOMP) <= 0 ? ENOSYS : OP_FILTERED;
}

int op_process_try_reading(void)
{
	return op_attempt(try_reading, NULL, 0);
}

static int check_machine(struct op_error *error)
{
	long scope = op_read_number(YAMA, 0);
	int tracing = op_process_try_tracing(false), outcome = tracing ?: op_process_try_reading();
	struct op_error why;

	if (op_process_check_proc(&why))
		return op_fail(error, why.code, "--backend=process cannot be used: %s.",
			       why.message);
	if (!outcome)
		return 0;
	if (outcome == OP_UNTRIED)
		return op_fail(error, EAGAIN, "cannot start a process; see `ulimit -u`.");
	errno = outcome == OP_FILTERED ? EPERM : outcome;
	op_error_set_errno(error, "--backend=process needs %s, which fails",
			   tracing ? "ptrace" : "process_vm_readv");
	if (outcome == OP_FILTERED)
		op_error_append(error, ". Allow it in the seccomp filter (in a container, "
				       "--cap-add=SYS_PTRACE).");
	else if (tracing && scope == 2)
		op_error_append(error, ". Have root run `sysctl kernel.yama.ptrace_scope=1`.");
	else if (tracing && scope > 2)
		op_error_append(error, ". kernel.yama.ptrace_scope is 3 until the next boot.");
	else
		op_error_append(error, ". Run operf under no debugger, or ask `ophelp --doctor`.");
	return -1;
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
	if (check_machine(error))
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
