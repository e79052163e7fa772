// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens events, and tells why the kernel would not. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "libop/base/file.h"
#include "libop/base/trial.h"
#include "libop/event/types.h"

static int try_calling(void *unused, int pid)
{
	(void)unused;
	syscall(SYS_perf_event_open, NULL, pid, -1, -1, 0);
	return 0;
}

/* systemd's seccomp filters, unlike Docker's, kill the process that makes a forbidden call. */
static bool is_fatal(void)
{
	static _Atomic enum {
		UNKNOWN,
		SAFE,
		FATAL
	} known;

	if (known == UNKNOWN) {
		int outcome = prctl(PR_GET_SECCOMP) > 0 ? op_attempt(try_calling, NULL, 0) : 0;

		if (outcome != OP_UNTRIED)
			known = outcome == OP_FILTERED ? FATAL : SAFE;
	}
	return known == FATAL;
}

static int open_event(struct perf_event_attr *attr, int target, int cpu, unsigned long flags)
{
	attr->size = sizeof(*attr);
	if (is_fatal()) {
		errno = EPERM;
		return -1;
	}
	return (int)syscall(SYS_perf_event_open, attr, target, cpu, -1,
			    PERF_FLAG_FD_CLOEXEC | flags);
}

int op_perf_open(struct perf_event_attr *attr, int pid, int cpu)
{
	return open_event(attr, pid, cpu, 0);
}

int op_perf_open_cgroup(struct perf_event_attr *attr, int cgroup_dir, int cpu)
{
	return open_event(attr, cgroup_dir, cpu, PERF_FLAG_PID_CGROUP);
}

int op_perf_explain(struct op_error *error, const char *what, bool whole_machine)
{
	int code = errno;
	long paranoid = op_read_number("/proc/sys/kernel/perf_event_paranoid", -1);
	long needed = whole_machine ? 0 : 2;
	bool denied = code == EACCES || code == EPERM;

	op_error_set(error, code, "cannot sample %s: %s. ", what, strerror(code));
	if (denied && geteuid() != 0 && paranoid > needed)
		op_error_append(error,
				"kernel.perf_event_paranoid is %ld: run as root, or have root run "
				"`sysctl kernel.perf_event_paranoid=%ld`.",
				paranoid, needed);
	else if (denied)
		op_error_append(error,
				"Only root may profile another user's process; and in a container, "
				"perf_event_open must be allowed (--cap-add=PERFMON).");
	else if (code == EMFILE)
		op_error_append(error,
				"Each thread needs descriptors for each CPU: raise `ulimit -n`.");
	else if (code == ENOSYS)
		op_error_append(error, "The kernel needs CONFIG_PERF_EVENTS, and no filter on it.");
	else if (code == ESRCH)
		op_error_append(error, "Check the process ID.");
	else
		op_error_append(error, "Try --events=TIMER, which needs no counters.");
	return -1;
}

int op_event_try(const struct op_event_type *type, uint64_t period, bool kernel)
{
	int refusal = ENOENT;

	for (size_t i = 0; i < type->code_count && refusal; i++) {
		const struct op_event_code *code = &type->codes[i];
		struct perf_event_attr attr = {
			.sample_period = period,
			.disabled = 1,
			.exclude_kernel = !kernel,
			.exclude_hv = !kernel,
		};

		op_event_code_fill_attr(code, &attr);
		op_auto_close int fd = op_perf_open(&attr, type->whole_machine ? -1 : 0,
						    code->cpus ? (int)code->cpus->at[0] : -1);

		refusal = fd < 0 ? errno : 0;
	}
	return refusal;
}

int op_perf_try_cycles(bool sampling)
{
	struct op_error error;
	const struct op_event_type *cycles = op_generic_find("cycles", &error);

	return cycles ? op_event_try(cycles, sampling ? OP_CYCLES_PERIOD : 0, false) : error.code;
}
