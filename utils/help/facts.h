// SPDX-License-Identifier: GPL-2.0-or-later
/* What the machine allows this process, as found by trying. Nothing here changes the machine. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <sys/utsname.h>

#include "libop/base/error.h"
#include "libop/base/trial.h"

#define OP_NO_SETTING LONG_MIN

enum op_perf_level {
	OP_PERF_USER,
	OP_PERF_KERNEL,
	OP_PERF_MACHINE,
	OP_PERF_LEVELS
};

struct op_facts {
	struct utsname system;
	char folder[PATH_MAX]; /* of the commands, with its slash; or empty */
	unsigned user;
	bool contained; /* the kernel's settings cannot be changed from here */
	bool seccomp, traced;
	struct {
		bool admin, perfmon, syslog, module, ptrace;
	} can; /* capabilities that count for the whole machine */
	long paranoid, kptr_restrict, mlock_kb, ptrace_scope;

	int perf[OP_PERF_LEVELS];
	bool has_pmu;
	int counting, sampling; /* of cycles */
	int names;		/* EPERM if the addresses are hidden */
	int locking;
	size_t buffers_wanted, buffers_locked; /* for each CPU */

	struct {
		bool possible, disabled, needs_signature, installed, loaded;
		int opening;
		struct op_error why;
	} module;
	int bpf;
	struct op_error why_no_bpf;
	struct {
		bool exists, mounted;
		int reading, writing;
	} tracefs;
	int trace_child, trace_other, read_memory;
	struct op_error why_no_threads; /* its code is 0 if /proc shows enough of them */
};

int op_facts_gather(struct op_facts *facts, struct op_error *error);
