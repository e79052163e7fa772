// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/help/facts.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "daemon/backend.h"
#include "daemon/source/bpf.h"
#include "daemon/source/buffers.h"
#include "daemon/source/module.h"
#include "daemon/source/perf_ring.h"
#include "daemon/source/process.h"
#include "kernel/abi/oprofile.h"
#include "libop/attribute/kallsyms.h"
#include "libop/base/file.h"
#include "libop/event/pmu.h"
#include "libop/event/types.h"

#define SETTING(name) op_read_number("/proc/sys/kernel/" name, OP_NO_SETTING)
#define MODULE_FILE OPROFILE_NAME ".ko"
/* The kernel's PROC_USER_INIT_INO. */
#define FIRST_USER_NAMESPACE 0xeffffffdU

enum {
	NO_BPF_COMMAND = 0x7fff, /* recent kernels take higher bits for flags */
	MAX_FILE = 16 << 20,
	SMALLEST_BUFFER = 16 << 10
};

/* The kernel refuses unknown flags before it looks at rights, so any other answer is a filter's. */
static int try_perf(void *context, int level)
{
	struct op_facts *facts = context;
	struct perf_event_attr attr = op_perf_idle_event();

	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, ~0UL) >= 0 || errno != EINVAL)
		return errno == ENOSYS && facts->paranoid == OP_NO_SETTING ? ENOSYS : OP_FILTERED;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.sample_period = op_timer_type.default_period;
	attr.exclude_kernel = level != OP_PERF_KERNEL;
	int fd = level == OP_PERF_MACHINE ? op_perf_open(&attr, -1, sched_getcpu())
					  : op_perf_open(&attr, 0, -1);

	return fd < 0 ? errno : 0;
}

static int try_cycles(void *unused, int sampling)
{
	(void)unused;
	return op_perf_try_cycles(sampling);
}

/* `rings` has two for each CPU. */
static int try_rings(struct op_perf_ring *rings, size_t cpus, const size_t sizes[2])
{
	int result = 0;

	for (size_t i = 0; i < 2 * cpus && !result; i++)
		if (op_perf_ring_open(&rings[i], (uint32_t)(i / 2), sizes[i % 2], 1) &&
		    errno != ENODEV) /* an offline CPU */
			result = errno;
	for (size_t i = 0; i < 2 * cpus; i++)
		op_perf_ring_close(&rings[i]);
	return result;
}

/* The largest buffers that a recorder asks for unbidden, shrunk as it would shrink them. */
static int try_locking(void *context, int unused)
{
	struct op_facts *facts = context;
	struct op_source_config config = { .stack_depth = 1, .unwind = OP_UNWIND_COPY };
	size_t online = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_CONF);
	op_auto_free struct op_perf_ring *rings = calloc(2 * cpus, sizeof(*rings));
	struct op_error error;
	int result;

	(void)unused;
	if (!rings || op_events_parse(&config.events, "TIMER", &error))
		return OP_UNTRIED;
	size_t sizes[] = { op_buffer_size(&config, online), op_buffer_allowance(online) };

	facts->buffers_wanted = sizes[0] + sizes[1];
	while ((result = try_rings(rings, cpus, sizes)) == ENOMEM &&
	       OP_MAX(sizes[0], sizes[1]) > op_buffer_round_up(SMALLEST_BUFFER))
		sizes[sizes[0] <= sizes[1]] /= 2;
	facts->buffers_locked = result ? 0 : sizes[0] + sizes[1];
	return result;
}

static int try_bpf(void *context, int unused)
{
	struct op_facts *facts = context;
	struct op_bpf_config config = { .cpus = 1, .cells = 4096, .settings.max_frames = 2 };
	struct op_bpf bpf = { 0 };

	(void)unused;
	if (syscall(SYS_bpf, NO_BPF_COMMAND, NULL, 0) < 0 && errno != EINVAL && facts->seccomp &&
	    (errno != EPERM || facts->can.admin || facts->can.perfmon))
		return OP_FILTERED;
	return op_bpf_open(&bpf, &config, &facts->why_no_bpf) ? facts->why_no_bpf.code : 0;
}

static int try_device(void *context, int unused)
{
	struct op_facts *facts = context;
	uint32_t features;

	(void)unused;
	return op_module_open(&features, &facts->module.why) < 0 ? facts->module.why.code : 0;
}

static bool file_has(const char *path, const char *text)
{
	op_auto_buf struct op_buf contents = { 0 };

	return !op_read_file(AT_FDCWD, path, MAX_FILE, &contents) &&
	       strstr(op_buf_text(&contents), text);
}

static uint64_t status_field(const char *status, const char *name, int base)
{
	const char *line = strstr(status, name);

	return line ? strtoull(line + strlen(name), NULL, base) : 0;
}

static void read_standing(struct op_facts *facts)
{
	op_auto_buf struct op_buf text = { 0 };
	struct statvfs settings;
	struct stat space;

	op_read_file(AT_FDCWD, "/proc/self/status", MAX_FILE, &text);
	const char *status = op_buf_text(&text);
	bool nested = !stat("/proc/self/ns/user", &space) && space.st_ino != FIRST_USER_NAMESPACE;
	uint64_t held = nested ? 0 : status_field(status, "\nCapEff:", 16);

	facts->user = geteuid();
	facts->contained =
		nested || (!statvfs("/proc/sys/kernel", &settings) && settings.f_flag & ST_RDONLY);
	facts->seccomp = status_field(status, "\nSeccomp:", 10);
	facts->traced = status_field(status, "\nTracerPid:", 10);
	facts->can.admin = held >> CAP_SYS_ADMIN & 1;
	facts->can.perfmon = facts->can.admin || held >> CAP_PERFMON & 1;
	facts->can.syslog = held >> CAP_SYSLOG & 1;
	facts->can.module = held >> CAP_SYS_MODULE & 1;
	facts->can.ptrace = held >> CAP_SYS_PTRACE & 1;
	facts->paranoid = SETTING("perf_event_paranoid");
	facts->kptr_restrict = SETTING("kptr_restrict");
	facts->mlock_kb = SETTING("perf_event_mlock_kb");
	facts->ptrace_scope = SETTING("yama/ptrace_scope");
	uname(&facts->system);
	if (readlink("/proc/self/exe", facts->folder, sizeof(facts->folder) - 1) > 0)
		facts->folder[op_base_name(facts->folder) - facts->folder] = '\0';
}

/* The places that op_module_load() tries. */
static bool is_module_installed(const struct op_facts *facts)
{
	const char *release = facts->system.release;
	char paths[4][PATH_MAX + 128];

	snprintf(paths[0], sizeof(*paths), "%s../lib/modules/%s/extra/" MODULE_FILE, facts->folder,
		 release);
	snprintf(paths[1], sizeof(*paths), "%s../kernel/module/" MODULE_FILE, facts->folder);
	snprintf(paths[2], sizeof(*paths), "/lib/modules/%s/extra/" MODULE_FILE, release);
	snprintf(paths[3], sizeof(*paths), "/lib/modules/%s/modules.dep", release);
	return !access(paths[0], F_OK) || !access(paths[1], F_OK) || !access(paths[2], F_OK) ||
	       file_has(paths[3], "/" MODULE_FILE);
}

static void examine_module(struct op_facts *facts)
{
	const char *lockdown = "/sys/kernel/security/lockdown";

	facts->module.possible = !access("/proc/modules", F_OK);
	facts->module.disabled = SETTING("modules_disabled") == 1;
	facts->module.needs_signature =
		file_has("/sys/module/module/parameters/sig_enforce", "Y") ||
		file_has(lockdown, "[integrity]") || file_has(lockdown, "[confidentiality]");
	facts->module.installed = is_module_installed(facts);
	facts->module.loaded = op_module_is_loaded();
	/* To open the device of a module that is not loaded might load it. */
	facts->module.opening =
		facts->module.loaded ? op_attempt(try_device, facts, 0) : OP_UNTRIED;
}

static void examine_tracefs(struct op_facts *facts)
{
	static const char *const places[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
	struct statfs kind;

	facts->tracefs.exists = file_has("/proc/filesystems", "\ttracefs\n");
	facts->tracefs.reading = facts->tracefs.writing = OP_UNTRIED;
	for (size_t i = 0; i < OP_COUNT(places) && facts->tracefs.reading; i++) {
		/* O_DIRECTORY would set off the automatic mount at the second place. */
		op_auto_close int root = open(places[i], O_PATH | O_CLOEXEC);

		if (root < 0 || fstatfs(root, &kind) || kind.f_type != TRACEFS_MAGIC)
			continue;
		op_auto_close int list = openat(root, "available_events", O_RDONLY | O_CLOEXEC);

		facts->tracefs.reading = list < 0 ? errno : 0;
		facts->tracefs.writing = faccessat(root, "tracing_on", W_OK, 0) ? errno : 0;
		facts->tracefs.mounted = true;
	}
}

static void gather(struct op_facts *facts)
{
	read_standing(facts);
	for (int level = 0; level < OP_PERF_LEVELS; level++)
		facts->perf[level] = op_attempt(try_perf, facts, level);
	bool closed = facts->perf[OP_PERF_USER];

	facts->has_pmu = op_pmu_cores().len;
	facts->counting = closed ? OP_UNTRIED : op_attempt(try_cycles, facts, false);
	facts->sampling = closed ? OP_UNTRIED : op_attempt(try_cycles, facts, true);
	facts->locking = closed ? OP_UNTRIED : op_attempt(try_locking, facts, 0);
	facts->names = access(OP_KALLSYMS_PATH, R_OK)		  ? errno
		       : op_kallsyms_text_start(OP_KALLSYMS_PATH) ? 0
								  : EPERM;
	facts->bpf = op_attempt(try_bpf, facts, 0);
	facts->trace_child = op_process_try_tracing(false);
	facts->trace_other = op_process_try_tracing(true);
	facts->read_memory = op_process_try_reading();
	op_process_check_proc(&facts->why_no_threads);
	examine_module(facts);
	examine_tracefs(facts);
}

int op_facts_gather(struct op_facts *facts, struct op_error *error)
{
	struct op_facts *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return op_fail_memory(error);
	int result = access("/proc/self/status", R_OK);

	if (!result)
		gather(shared);
	*facts = *shared;
	munmap(shared, sizeof(*shared));
	return result ? op_fail(error, ENOENT,
				"/proc is missing, and Oprism needs it: mount -t proc proc /proc")
		      : 0;
}
