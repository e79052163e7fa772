// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/help/advice.h"

#include <stdarg.h>
#include <string.h>

#include "libop/base/text.h"

#define PARANOID "kernel.perf_event_paranoid"
#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/._-+"
#define POLICY "see the log of AppArmor or SELinux, and /sys/kernel/security/lockdown"
#define OTHER_KERNEL "it takes another kernel"

enum {
	KIB = 1024,
	LARGEST_PAGE_KIB = 64
};

OP_PRINTF(3, 4)
static void find(struct op_finding *finding, enum op_verdict verdict, const char *format, ...)
{
	va_list arguments;

	finding->verdict = verdict;
	va_start(arguments, format);
	vsnprintf(finding->detail, sizeof(finding->detail), format, arguments);
	va_end(arguments);
}

static void deny(struct op_finding *finding, const char *cause, const char *hint)
{
	find(finding, OP_VERDICT_NO, "%s", cause);
	finding->hint = hint;
}

static const char *sudo(const struct op_facts *facts)
{
	return facts->user || facts->contained ? "sudo " : "";
}

OP_PRINTF(3, 4)
static void prescribe(struct op_finding *finding, const struct op_facts *facts, const char *format,
		      ...)
{
	size_t used = (size_t)sprintf(finding->command, "%s", sudo(facts));
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding->command + used, sizeof(finding->command) - used, format, arguments);
	va_end(arguments);
	if (facts->contained)
		finding->hint = "on the host, outside this container or sandbox";
}

/* By its path, since sudo has a PATH of its own. */
static void prescribe_ours(struct op_finding *finding, const struct op_facts *facts,
			   const char *command)
{
	const char *folder = strpbrk(facts->folder, "'\n") ? "" : facts->folder;
	const char *quote = folder[strspn(folder, PLAIN)] ? "'" : "";

	prescribe(finding, facts, "%s%s%s%s", quote, folder, quote, command);
}

/* For what only root may do. sudo leaves no container, and lifts no filter. */
static void need_root(struct op_finding *finding, const struct op_facts *facts, const char *command,
		      const char *hint)
{
	if (facts->user && !facts->contained && !facts->seccomp)
		prescribe_ours(finding, facts, command);
	else
		finding->hint = hint;
}

/* Returns whether the outcome says nothing about rights, and has been dealt with. */
static bool is_odd(struct op_finding *finding, int outcome)
{
	if (outcome == OP_UNTRIED)
		find(finding, OP_VERDICT_UNKNOWN, "the trial could not be run");
	else if (outcome > 0 && outcome != EPERM && outcome != EACCES)
		find(finding, OP_VERDICT_NO, "the trial failed: %s", strerror(outcome));
	else
		return false;
	return true;
}

static void blame_filter(struct op_finding *finding, const struct op_facts *facts, const char *call,
			 const char *hint)
{
	find(finding, OP_VERDICT_NO, "%s refuses %s",
	     facts->seccomp ? "a seccomp filter" : "an emulator or sandbox", call);
	finding->hint = facts->seccomp ? hint : "run outside it";
}

static void judge_perf(struct op_finding *finding, const struct op_facts *facts,
		       enum op_perf_level level)
{
	int outcome = facts->perf[level], needed = 2 - (int)level;
	/* Debian's level 3 gives way to CAP_SYS_ADMIN alone. */
	bool exempt = facts->paranoid > 2 ? facts->can.admin : facts->can.perfmon;
	bool too_high = facts->paranoid > needed && !exempt;

	if (outcome == OP_FILTERED) {
		blame_filter(finding, facts, "perf_event_open",
			     "start the container with --cap-add=PERFMON, or the service with "
			     "SystemCallFilter=perf_event_open");
		if (too_high)
			sprintf(strchr(finding->detail, '\0'), "; and " PARANOID " is %ld",
				facts->paranoid);
		if (too_high && facts->paranoid > 2)
			finding->hint = "set that to 2 on the host, and start the container with "
					"--cap-add=PERFMON or the service with "
					"SystemCallFilter=perf_event_open";
	} else if (outcome == ENOSYS) {
		deny(finding, "the kernel lacks CONFIG_PERF_EVENTS", OTHER_KERNEL);
	} else if (!outcome || is_odd(finding, outcome)) {
		return;
	} else if (too_high) {
		find(finding, OP_VERDICT_NO, PARANOID " is %ld", facts->paranoid);
		prescribe(finding, facts, "sysctl " PARANOID "=%d", needed);
	} else {
		deny(finding, "a security policy refuses perf_event_open", POLICY);
	}
}

/* The kernel shows addresses to CAP_SYSLOG below level 2, and to all at 0 if they may sample it. */
static void judge_names(struct op_finding *finding, const struct op_facts *facts)
{
	long most = facts->can.syslog;
	bool restricted = facts->kptr_restrict > most;
	bool paranoid = !facts->can.syslog && facts->paranoid > 1;

	if (!facts->names)
		return;
	if (facts->names == ENOENT) {
		deny(finding, "the kernel lacks CONFIG_KALLSYMS", OTHER_KERNEL);
	} else if (facts->names != EPERM || (!restricted && !paranoid)) {
		deny(finding, "/proc/kallsyms is closed or masked", POLICY);
	} else if (restricted) {
		find(finding, OP_VERDICT_NO, "kernel.kptr_restrict is %ld", facts->kptr_restrict);
		prescribe(finding, facts, "sysctl kernel.kptr_restrict=%ld%s", most,
			  paranoid ? " " PARANOID "=1" : "");
	} else {
		find(finding, OP_VERDICT_NO, PARANOID " is %ld", facts->paranoid);
		prescribe(finding, facts, "sysctl " PARANOID "=1");
	}
}

static void await_perf(struct op_finding *finding, const struct op_facts *facts)
{
	find(finding, OP_VERDICT_UNKNOWN, "%s",
	     facts->perf[OP_PERF_USER] ? "it cannot be tried without perf_event"
				       : "the trial could not be run");
}

static void judge_counters(struct op_finding *finding, const struct op_facts *facts)
{
	const char *hint = "a virtual machine has counters only if its host passes them on";

	if (!facts->sampling)
		return;
	if (!facts->counting) {
		find(finding, OP_VERDICT_PARTLY, "they count, but cannot interrupt");
		finding->cost = "ocount has them, but samples come from the timer";
		finding->hint = hint;
	} else if (facts->has_pmu && facts->counting < 0) {
		await_perf(finding, facts);
	} else if (facts->has_pmu && (facts->counting == EACCES || facts->counting == EPERM)) {
		deny(finding, "a security policy refuses them", POLICY);
	} else if (facts->counting == EBUSY) {
		deny(finding, "another program holds them for itself", "end that program");
	} else {
		deny(finding, "the kernel has found none", hint);
	}
}

static void judge_locking(struct op_finding *finding, const struct op_facts *facts)
{
	long wanted = (long)(facts->buffers_wanted / KIB),
	     locked = (long)(facts->buffers_locked / KIB);
	long needed = wanted + 2L * LARGEST_PAGE_KIB; /* each of two rings has a page more */

	if (facts->locking < 0) {
		await_perf(finding, facts);
		return;
	}
	if (facts->locking != ENOMEM && is_odd(finding, facts->locking))
		return;
	if (locked == wanted) {
		find(finding, OP_VERDICT_YES, "%ld KiB for each CPU", locked);
		return;
	}
	find(finding, locked ? OP_VERDICT_PARTLY : OP_VERDICT_NO, "%ld of %ld KiB for each CPU",
	     locked, wanted);
	if (!locked)
		finding->cost = "perf_event cannot record";
	/* The allowance is the user's, so other profilers may have used it up. */
	prescribe(finding, facts, "sysctl kernel.perf_event_mlock_kb=%ld",
		  needed + OP_MAX(facts->mlock_kb, 0));
}

static void judge_bpf(struct op_finding *finding, const struct op_facts *facts)
{
	const char *hint = "it takes root, and in a container --cap-add=BPF --cap-add=PERFMON";

	if (facts->bpf == OP_FILTERED) {
		blame_filter(finding, facts, "bpf", hint);
	} else if (facts->bpf == OP_UNTRIED) {
		is_odd(finding, facts->bpf);
	} else if (facts->bpf == EPERM) {
		deny(finding, facts->why_no_bpf.message, NULL);
		need_root(finding, facts, "operf -g PROGRAM", hint);
	} else if (facts->bpf == EIO && !facts->can.perfmon) {
		deny(finding, "the root of a user namespace may not load it", hint);
	} else if (facts->bpf) {
		deny(finding, facts->why_no_bpf.message,
		     facts->bpf == ENOSYS    ? "it takes another build"
		     : facts->bpf == ENOTSUP ? OTHER_KERNEL
					     : POLICY);
	} else if (facts->perf[OP_PERF_USER]) {
		deny(finding, "it loads, but needs perf_event too", "see user code");
	}
}

static void judge_module(struct op_finding *finding, const struct op_facts *facts)
{
	const char *hint = "it takes root, outside any container or filter";
	int opening = facts->module.opening;

	if (facts->module.loaded && !opening) {
		if (facts->perf[OP_PERF_MACHINE])
			deny(finding, "it is loaded, but needs perf_event too",
			     "see whole machine");
	} else if (opening == EACCES || opening == EPERM) {
		deny(finding, "it is loaded, and only root may use it", NULL);
		need_root(finding, facts, "opcontrol --start", hint);
	} else if (facts->module.loaded) {
		deny(finding, facts->module.why.message, hint);
		if (opening == ENOENT)
			deny(finding, "it is loaded, but there is no /dev/oprofile",
			     "start the container with --device=/dev/oprofile --cap-add=PERFMON");
		else if (opening == EPROTO)
			prescribe_ours(finding, facts, "opcontrol --deinit");
	} else if (!facts->module.possible) {
		deny(finding, "this kernel loads no modules", OTHER_KERNEL);
	} else if (facts->module.disabled) {
		deny(finding, "kernel.modules_disabled is 1", "that lasts until the next boot");
	} else if (facts->contained || (!facts->user && !facts->can.module)) {
		deny(finding, "it is not loaded", hint);
	} else if (facts->module.installed) {
		deny(finding, "it is installed, but not loaded",
		     facts->module.needs_signature ? "this kernel takes it only if it is signed"
						   : NULL);
		prescribe_ours(finding, facts,
			       facts->user ? "opcontrol --start" : "opcontrol --init");
	} else {
		deny(finding, "it is not installed for this kernel",
		     "in Oprism's source tree; or install those headers and the package "
		     "oprism-dkms");
		prescribe(
			finding, facts,
			"apt-get install linux-headers-%s && ./configure --with-kernel-support && "
			"make && %smake install",
			facts->system.release, sudo(facts));
	}
}

static void judge_tracefs(struct op_finding *finding, const struct op_facts *facts)
{
	const char *hint =
		"it takes root, and in a container -v /sys/kernel/tracing:/sys/kernel/tracing";

	if (!facts->tracefs.reading && !facts->tracefs.writing)
		return;
	if (!facts->tracefs.exists) {
		deny(finding, "the kernel lacks CONFIG_FTRACE", OTHER_KERNEL);
	} else if (facts->tracefs.reading == EPERM) {
		deny(finding, "the kernel refuses it even to root", POLICY);
	} else if (!facts->tracefs.mounted && facts->can.admin) {
		find(finding, facts->seccomp ? OP_VERDICT_UNKNOWN : OP_VERDICT_YES,
		     "it is not mounted; the commands mount it when they need it%s",
		     facts->seccomp ? ", if the seccomp filter lets them" : "");
	} else {
		deny(finding,
		     facts->tracefs.mounted ? "this user may not read it" : "it is not mounted",
		     NULL);
		if (!facts->tracefs.reading) {
			find(finding, OP_VERDICT_PARTLY, "it can be read, but not written");
			finding->cost = "no optrace record or opcalls -k";
		}
		need_root(finding, facts, "optrace record -e sched:sched_switch PROGRAM", hint);
	}
}

static void judge_ptrace(struct op_finding *finding, const struct op_facts *facts, int outcome,
			 long needed)
{
	if (outcome == OP_FILTERED || facts->read_memory == OP_FILTERED) {
		blame_filter(finding, facts, outcome == OP_FILTERED ? "ptrace" : "process_vm_readv",
			     "start the container with --cap-add=SYS_PTRACE, or the service with "
			     "SystemCallFilter=ptrace process_vm_readv");
	} else if (facts->read_memory == ENOSYS) {
		deny(finding, "the kernel lacks CONFIG_CROSS_MEMORY_ATTACH", OTHER_KERNEL);
	} else if (facts->why_no_threads.code) {
		deny(finding, facts->why_no_threads.message, NULL);
	} else if (!outcome || is_odd(finding, outcome)) {
		return;
	} else if (facts->ptrace_scope > 2) {
		deny(finding, "kernel.yama.ptrace_scope is 3", "that lasts until the next boot");
	} else if (facts->ptrace_scope > needed && !facts->can.ptrace) {
		find(finding, OP_VERDICT_NO, "kernel.yama.ptrace_scope is %ld",
		     facts->ptrace_scope);
		prescribe(finding, facts, "sysctl kernel.yama.ptrace_scope=%ld", needed);
	} else if (facts->traced) {
		find(finding, OP_VERDICT_UNKNOWN, "a debugger is already tracing this process");
	} else {
		deny(finding, "a security policy refuses ptrace", POLICY);
	}
}

void op_advise(const struct op_facts *facts, enum op_topic topic, struct op_finding *finding)
{
	static const char *const costs[OP_TOPICS] = {
		[OP_TOPIC_USER_CODE] = "no ocount and no events; operf samples through ptrace",
		[OP_TOPIC_KERNEL_CODE] = "profiles leave out the time in the kernel",
		[OP_TOPIC_KERNEL_NAMES] = "kernel samples fall into one row, without functions",
		[OP_TOPIC_MACHINE] = "no operf --system-wide",
		[OP_TOPIC_COUNTERS] = "samples come from the timer; no cache or branch events",
		[OP_TOPIC_LOCKED_MEMORY] = "deep stacks may be cut, and samples lost at high rates",
		[OP_TOPIC_BPF] = "stacks are copied, which is slower and cuts very deep ones",
		[OP_TOPIC_MODULE] = "no NMI_TIMER; all else works through perf_event",
		[OP_TOPIC_TRACEFS] = "no tracepoints, optrace record or opcalls -k",
		[OP_TOPIC_PTRACE] = "no operf --backend=process",
		[OP_TOPIC_ATTACH] = "no operf --backend=process --pid",
	};

	*finding = (struct op_finding){ .cost = costs[topic] };
	switch (topic) {
	case OP_TOPIC_USER_CODE:
		judge_perf(finding, facts, OP_PERF_USER);
		if (facts->trace_child || facts->read_memory || facts->why_no_threads.code)
			finding->cost = "no ocount, and no operf unless ptrace works";
		break;
	case OP_TOPIC_KERNEL_CODE:
		judge_perf(finding, facts, OP_PERF_KERNEL);
		break;
	case OP_TOPIC_KERNEL_NAMES:
		judge_names(finding, facts);
		break;
	case OP_TOPIC_MACHINE:
		judge_perf(finding, facts, OP_PERF_MACHINE);
		break;
	case OP_TOPIC_COUNTERS:
		judge_counters(finding, facts);
		break;
	case OP_TOPIC_LOCKED_MEMORY:
		judge_locking(finding, facts);
		break;
	case OP_TOPIC_BPF:
		judge_bpf(finding, facts);
		break;
	case OP_TOPIC_MODULE:
		judge_module(finding, facts);
		break;
	case OP_TOPIC_TRACEFS:
		judge_tracefs(finding, facts);
		break;
	case OP_TOPIC_PTRACE:
		judge_ptrace(finding, facts, facts->trace_child, 1);
		break;
	default:
		judge_ptrace(finding, facts, facts->trace_other, 0);
	}
}
