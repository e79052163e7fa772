// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/count/target.h"

#include <limits.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"

static void describe_command(const char *command, struct op_buf *out)
{
	op_auto_free char *folders =
		strchr(command, '/') ? NULL : strdup(getenv("PATH") ?: "/bin:/usr/bin");
	char path[PATH_MAX];

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		snprintf(path, sizeof(path), "%s/%s", *folder ? folder : ".", command);
		if (access(path, X_OK) == 0) {
			op_buf_printf(out, "%s", path);
			return;
		}
	}
	op_buf_printf(out, "%s", *command != '/' && realpath(command, path) ? path : command);
}

static void describe_list(const char *one, const char *several, const uint32_t *ids, size_t count,
			  struct op_buf *out)
{
	op_buf_printf(out, "%s", count == 1 ? one : several);
	for (size_t i = 0; i < count; i++)
		op_buf_printf(out, "%c%u", i ? ',' : ' ', ids[i]);
}

void count_target_describe(const struct count_options *options, struct op_buf *out)
{
	switch (options->scope) {
	case COUNT_COMMAND:
		describe_command(options->command.at[0], out);
		break;
	case COUNT_MACHINE:
		op_buf_printf(out, "the whole system");
		break;
	case COUNT_CPUS:
		describe_list("CPU", "CPUs", options->cpus.at, options->cpus.len, out);
		break;
	case COUNT_PROCESSES:
		describe_list("process", "processes", options->ids.at, options->ids.len, out);
		break;
	case COUNT_THREADS:
		describe_list("thread", "threads", options->ids.at, options->ids.len, out);
		break;
	}
}

static bool thread_runs(uint32_t tid)
{
	op_auto_buf struct op_buf status = { 0 };
	op_auto_close int proc = op_proc_open(tid);

	return !op_read_file(proc, "status", 1 << 20, &status) &&
	       !strstr(op_buf_text(&status), "\nState:\tZ");
}

/* A process outlives its first thread. */
static bool process_runs(uint32_t pid)
{
	OP_GUARD(op_ids_free) struct op_ids tids = { 0 };

	return thread_runs(pid) || (!op_list_threads(pid, &tids) && tids.len > 1);
}

bool count_target_has_ended(const struct count_options *options)
{
	op_vec_each(id, &options->ids)
		if (options->scope == COUNT_THREADS ? thread_runs(*id) : process_runs(*id))
			return false;
	return options->ids.len;
}
