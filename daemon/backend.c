// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/backend.h"

#include <limits.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "daemon/source/module.h"
#include "daemon/source/process.h"
#include "kernel/abi/oprofile.h"
#include "libop/base/file.h"
#include "libop/event/types.h"

#define SYSFS_DIR "/sys/module/" OPROFILE_NAME
#define FILE_NAME OPROFILE_NAME ".ko"

static const char *const names[] = {
	[OP_BACKEND_AUTO] = "auto",
	[OP_BACKEND_MODULE] = "module",
	[OP_BACKEND_PERF] = "perf",
	[OP_BACKEND_PROCESS] = "process",
};

const char *op_backend_name(enum op_backend backend)
{
	return names[backend];
}

int op_backend_parse_any(enum op_backend *backend, const char *label, const char *text,
			 struct op_error *error)
{
	for (size_t i = 0; i < OP_COUNT(names); i++) {
		if (strcmp(text, names[i]) == 0) {
			*backend = i;
			return 0;
		}
	}
	return op_fail(error, EINVAL, "%s needs auto, module, perf or process, not \"%s\"", label,
		       text);
}

int op_backend_parse(enum op_backend *backend, const char *label, const char *text,
		     struct op_error *error)
{
	if (strcmp(text, names[OP_BACKEND_PROCESS]) == 0)
		return op_fail(error, EINVAL,
			       "%s=process cannot sample the whole machine. Use auto, module or "
			       "perf, or give operf a command.",
			       label);
	if (op_backend_parse_any(backend, label, text, error))
		return op_fail(error, EINVAL, "%s needs auto, module or perf, not \"%s\"", label,
			       text);
	return 0;
}

op_source_open_fn *op_backend_source(enum op_backend backend)
{
	if (backend == OP_BACKEND_PROCESS)
		return op_process_source_open;
	return backend == OP_BACKEND_MODULE ? op_module_source_open : op_perf_source_open;
}

bool op_module_is_loaded(void)
{
	return access(SYSFS_DIR, F_OK) == 0;
}

/* DKMS installs the module where only modprobe knows, and may have compressed it. */
static bool modprobe(void)
{
	char *argv[] = { "modprobe", "-q", OPROFILE_NAME, NULL }, *no_environment[] = { NULL };
	pid_t child;

	if (posix_spawn(&child, "/sbin/modprobe", NULL, NULL, argv, no_environment) == 0)
		waitpid(child, NULL, 0);
	return op_module_is_loaded();
}

/* Sets the error only if the file is there. */
static int insert(const char *path, struct op_error *error)
{
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, NULL);

	if (fd < 0)
		return -1;
	if (syscall(SYS_finit_module, fd, "", 0) == 0 || errno == EEXIST)
		return 0;
	if (errno == ENOEXEC)
		return op_fail(error, ENOEXEC,
			       "%s was built for another kernel (run make module again)", path);
	if (errno == EKEYREJECTED || errno == ENOKEY)
		return op_fail(error, errno, "the kernel wants %s signed (DKMS can sign it)", path);
	return op_fail_errno(error, "the kernel refuses %s", path);
}

int op_module_load(struct op_error *error)
{
	char prefix[PATH_MAX] = "", path[PATH_MAX + 128];
	struct utsname system;

	if (op_module_is_loaded())
		return 0;
	if (access("/proc/modules", F_OK))
		return op_fail(error, ENOSYS, "this kernel loads no modules");
	uname(&system);
	op_error_set(error, ENOENT,
		     "there is no " FILE_NAME " for Linux %s (install linux-headers-%s, then "
		     "configure --with-kernel-support and make install)",
		     system.release, system.release);
	/* One that was installed with this program, or built with it, is sure to match it. */
	if (readlink("/proc/self/exe", prefix, sizeof(prefix) - 1) > 0) {
		prefix[op_base_name(prefix) - prefix] = '\0';
		snprintf(path, sizeof(path), "%s../lib/modules/%s/extra/" FILE_NAME, prefix,
			 system.release);
		if (!insert(path, error))
			return 0;
		snprintf(path, sizeof(path), "%s../kernel/module/" FILE_NAME, prefix);
		if (!insert(path, error))
			return 0;
	}
	/* modprobe applies the options in modprobe.d. */
	if (modprobe())
		return 0;
	snprintf(path, sizeof(path), "/lib/modules/%s/extra/" FILE_NAME, system.release);
	return insert(path, error);
}

int op_module_unload(struct op_error *error)
{
	if (syscall(SYS_delete_module, OPROFILE_NAME, O_NONBLOCK) == 0 || errno == ENOENT)
		return 0;
	if (errno == EWOULDBLOCK || errno == EBUSY)
		return op_fail(
			error, EBUSY,
			"the oprofile module stays loaded, because another oprofiled or operf is "
			"using it. End that, and try again.");
	return op_fail_errno(error, "cannot unload the oprofile module");
}

static int reach_module(bool load, uint32_t *features, struct op_error *error)
{
	if (load && op_module_load(error))
		return -1;
	op_auto_close int device = op_module_open(features, error);

	if (device < 0 && error->code == ENOENT && op_module_is_loaded())
		return op_fail(error, ENOENT,
			       "the oprofile module is loaded, but there is no " OPROFILE_DEVICE);
	return device < 0 ? -1 : 0;
}

enum op_backend op_backend_current(enum op_backend wanted, bool needs_perf)
{
	struct op_error error;
	uint32_t features;

	if (wanted != OP_BACKEND_AUTO)
		return wanted;
	return needs_perf || reach_module(false, &features, &error) ? OP_BACKEND_PERF
								    : OP_BACKEND_MODULE;
}

static bool has_nmi_timer(const struct op_event_list *events)
{
	for (size_t i = 0; i < events->len; i++)
		if (op_event_is_nmi_timer(&events->at[i]))
			return true;
	return false;
}

static int resolve_for_module(const struct op_backend_request *request, uint32_t features,
			      struct op_event_list *events, enum op_backend *backend,
			      struct op_error *error)
{
	char timer[8];

	if (!op_read_line(AT_FDCWD, SYSFS_DIR "/parameters/timer", timer, sizeof(timer)) &&
	    *timer == 'Y')
		op_events_prefer_timer(events);
	if (op_events_resolve(events, request->hz, error))
		return -1;
	for (size_t i = 0; i < events->len; i++)
		if (op_module_takes(&events->at[i], features))
			*backend = OP_BACKEND_MODULE;
	if (*backend != OP_BACKEND_MODULE && request->wanted == OP_BACKEND_MODULE)
		op_warn("note: samples come from perf_event, because the module takes only timers "
			"and the CPU's own counters.");
	return 0;
}

/* Leaves the cause and its remedy in `why`. */
static bool perf_is_closed(struct op_error *why)
{
	int refusal = op_event_try(&op_timer_type, op_timer_type.default_period, false);
	long paranoid = op_read_number("/proc/sys/kernel/perf_event_paranoid", -1);

	if (refusal == EACCES && paranoid > 2)
		op_error_set(why, refusal,
			     "kernel.perf_event_paranoid is %ld. For perf_event, have root run "
			     "`sysctl kernel.perf_event_paranoid=2`",
			     paranoid);
	else if (refusal == ENOSYS && access("/proc/sys/kernel/perf_event_paranoid", F_OK))
		op_error_set(why, refusal,
			     "this kernel has no perf_event. It needs CONFIG_PERF_EVENTS");
	else
		op_error_set(why, refusal,
			     "perf_event_open is forbidden here (%s). In a container, "
			     "--cap-add=PERFMON allows it%s",
			     strerror(refusal),
			     paranoid > 2 ? " once the host's kernel.perf_event_paranoid is 2"
					  : "");
	return refusal == EACCES || refusal == EPERM || refusal == ENOSYS;
}

/* `closed` tells why perf_event cannot be used, unless this backend was asked for. */
static int choose_process(const struct op_backend_request *request, struct op_event_list *events,
			  const struct op_error *closed, struct op_error *error)
{
	if (request->cgroup)
		return op_fail(
			error, EINVAL,
			"--cgroup needs perf_event, so it cannot go with --backend=process.");
	if (request->scope == OP_SCOPE_MACHINE)
		return op_fail(error, EINVAL,
			       "--backend=process needs a command or --pid: it cannot sample the "
			       "whole machine.");
	if (op_process_resolve(events, request->hz, request->unwind, error)) {
		if (closed)
			op_error_append(error, " It is the only backend, because %s.",
					closed->message);
		return -1;
	}
	if (closed)
		op_warn("note: sampling through ptrace (--backend=process), because %s.",
			closed->message);
	return 0;
}

int op_backend_choose(const struct op_backend_request *request, struct op_event_list *events,
		      enum op_backend *backend, struct op_error *error)
{
	const char *needs_module = has_nmi_timer(events)		  ? "NMI_TIMER"
				   : request->wanted == OP_BACKEND_MODULE ? "--backend=module"
									  : NULL;
	bool possible = request->wanted != OP_BACKEND_PERF && request->scope == OP_SCOPE_MACHINE;
	bool needs_tables = request->stacks && request->unwind != OP_UNWIND_FP;
	struct op_error why;
	uint32_t features;

	*backend = OP_BACKEND_PROCESS;
	if (request->wanted == OP_BACKEND_PROCESS)
		return choose_process(request, events, NULL, error);
	if (request->wanted == OP_BACKEND_AUTO && !needs_module &&
	    (request->scope == OP_SCOPE_COMMAND || request->scope == OP_SCOPE_PROCESS) &&
	    perf_is_closed(&why))
		return choose_process(request, events, &why, error);
	*backend = OP_BACKEND_PERF;
	if (needs_module && request->wanted == OP_BACKEND_PERF)
		return op_fail(error, EINVAL, "NMI_TIMER needs the module; use --backend=auto.");
	if (needs_module && !possible)
		return op_fail(error, EINVAL,
			       "%s needs --system-wide: the module samples the whole machine.",
			       needs_module);
	if (needs_module && needs_tables && request->unwind != OP_UNWIND_AUTO)
		return op_fail(
			error, EINVAL,
			"%s cannot go with --unwind=%s: the module follows only frame pointers.",
			needs_module, op_unwind_name(request->unwind));
	if (needs_module && request->cgroup)
		return op_fail(error, EINVAL,
			       "%s cannot go with --cgroup: the module samples the whole machine. "
			       "Select with cgroup: in the report instead.",
			       needs_module);
	if ((needs_tables || request->cgroup) && !needs_module)
		possible = false;
	if (possible && !reach_module(needs_module || request->may_load, &features, &why))
		return resolve_for_module(request, features, events, backend, error);
	if (needs_module)
		return op_fail(error, why.code, "%s cannot be used, because %s.", needs_module,
			       why.message);
	if (op_events_resolve(events, request->hz, error))
		return -1;
	if (possible && request->may_load)
		op_warn("note: samples come from perf_event, because %s.", why.message);
	return 0;
}
