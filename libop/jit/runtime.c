// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/jit/runtime.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

/* The times of files and of processes advance only with the kernel's ticks. */
#define COARSENESS (25 * OP_MILLISECOND)
#define CALIBRATION_TIME (10 * OP_MILLISECOND)

static uint64_t cycles(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

/* The last number on a line of /proc/PID/status. */
static bool last_number(const char *status, const char *label, uint32_t *number)
{
	const char *line = strstr(status, label);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

	if (tab)
		*number = (uint32_t)strtoul(tab + 1, NULL, 10);
	return tab;
}

static int64_t clock_offset(int dir, const char *path)
{
	char line[96], *rest;

	if (op_read_line(dir, path, line, sizeof(line)) || !op_starts_with(line, "monotonic"))
		return 0;
	uint64_t seconds = (uint64_t)strtoll(line + strlen("monotonic"), &rest, 10);

	return (int64_t)(seconds * OP_SECOND + strtoull(rest, NULL, 10));
}

static uint64_t start_time(int proc)
{
	uint64_t ticks = op_proc_stat(proc, OP_STAT_START_TIME);
	uint64_t age =
		op_clock(CLOCK_BOOTTIME) - ticks * (OP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	uint64_t now = op_now();

	return ticks && age < now ? now - age : 0;
}

static int open_foreign_tmp(int proc)
{
	op_auto_close int tmp = op_proc_find(proc, "/tmp");
	struct stat theirs, ours;

	if (tmp < 0 || fstat(tmp, &theirs) || !S_ISDIR(theirs.st_mode) ||
	    (!stat("/tmp", &ours) && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino))
		return -1;
	return op_take_fd(&tmp);
}

void op_jit_runtime_open(struct op_jit_runtime *runtime, uint32_t pid, uint64_t began)
{
	op_auto_close int proc = op_proc_open(pid);
	op_auto_buf struct op_buf status = { 0 };

	*runtime = (struct op_jit_runtime){
		pid, geteuid(), -1, began, .first_cycles = cycles(), .first_time = op_now()
	};
	if (proc < 0 || op_read_file(proc, "status", 1 << 20, &status))
		return;
	last_number(op_buf_text(&status), "\nNStgid:", &runtime->inner_pid);
	runtime->examined = last_number(op_buf_text(&status), "\nUid:", &runtime->owner);
	runtime->tmp = open_foreign_tmp(proc);
	runtime->began = began ?: start_time(proc);
	runtime->clock_lead = clock_offset(proc, "timens_offsets") -
			      clock_offset(AT_FDCWD, "/proc/self/timens_offsets");
}

void op_jit_runtime_close(struct op_jit_runtime *runtime)
{
	op_close(&runtime->tmp);
}

int op_jit_open_map(const struct op_jit_runtime *runtime, const char **refusal)
{
	uint64_t wall_began = op_clock(CLOCK_REALTIME) - (op_now() - runtime->began);
	struct stat status;
	char path[40];

	snprintf(path, sizeof(path), "%sperf-%" PRIu32 ".map", runtime->tmp < 0 ? "/tmp/" : "",
		 runtime->inner_pid);
	op_auto_close int fd = op_open_regular(runtime->tmp, path, O_NOFOLLOW, &status);

	*refusal = NULL;
	if (fd < 0 && errno != ENOENT)
		*refusal = errno == EINVAL || errno == ELOOP ? "it is not a regular file"
							     : "it cannot be read";
	if (fd < 0)
		return -1;
	/* A server may open its map as root, and then become another user. */
	if (status.st_uid != runtime->owner && (status.st_uid != 0 || status.st_nlink != 1))
		*refusal = runtime->examined ? "it belongs to another user"
					     : "the process ended before its user was known";
	else if (op_nanoseconds(status.st_mtim) + COARSENESS < wall_began)
		*refusal = "it is older than the process";
	return *refusal ? -1 : op_take_fd(&fd);
}

bool op_jit_is_dump(const char *path)
{
	const char *name = op_base_name(path);

	return op_starts_with(name, "jit-") && op_ends_with(name, ".dump");
}

static double cycle_time(const struct op_jit_runtime *runtime)
{
	if (op_now() - runtime->first_time < CALIBRATION_TIME)
		op_sleep(CALIBRATION_TIME);
	uint64_t elapsed = cycles() - runtime->first_cycles;

	return elapsed ? (double)(op_now() - runtime->first_time) / (double)elapsed : 0;
}

static bool is_in_life(const struct op_jit_runtime *runtime, uint64_t time)
{
	return time <= op_now() + OP_SECOND && time + OP_SECOND >= runtime->began;
}

uint64_t op_jit_time(struct op_jit_runtime *runtime, uint64_t stamp, bool counts_cycles)
{
	if (counts_cycles) {
		if (runtime->cycle_time == 0)
			runtime->cycle_time = cycle_time(runtime);
		double time =
			(double)runtime->first_time +
			(double)(int64_t)(stamp - runtime->first_cycles) * runtime->cycle_time;

		return runtime->cycle_time > 0 && time > 0 && time < (double)(op_now() + OP_SECOND)
			       ? (uint64_t)time
			       : 0;
	}
	uint64_t time = stamp - (uint64_t)runtime->clock_lead;

	if (stamp && is_in_life(runtime, time))
		return time;
	time = stamp - (op_clock(CLOCK_REALTIME) - op_now());
	return is_in_life(runtime, time) ? time : 0;
}
