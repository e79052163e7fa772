// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/operf_options.h"

#include <string.h>

#include "libop/base/cgroup.h"
#include "libop/base/cli.h"
#include "libop/base/clock.h"
#include "libop/base/proc.h"

/* With the delays before it, this keeps what `kill -9` can cost below a second. */
#define FLUSH_INTERVAL (400 * OP_MILLISECOND)

enum {
	MAX_HZ = 100000,
	STACK_DEPTH = 512
};
enum {
	GROUP = 256,
	CGROUP,
	BACKEND,
	KEEP_BINARIES,
	CPU_BUFFER_SIZE,
	MAX_DEPTH,
	UNWIND,
	UNWIND_MEMORY,
	WALL
};

static const struct poptOption table[] = {
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e',
	  "sample these events, such as TIMER[:NANOSECONDS]", "LIST" },
	{ "frequency", 'F', POPT_ARG_STRING, NULL, 'F',
	  "take this many samples in a second of CPU time", "HZ" },
	{ "pid", 'p', POPT_ARG_STRING, NULL, 'p', "profile a running process, with all its threads",
	  "PID" },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, 's', "profile the whole machine", NULL },
	{ "cgroup", 0, POPT_ARG_STRING, NULL, CGROUP, "profile one container or service", "PATH" },
	{ "callgraph", 'g', POPT_ARG_NONE, NULL, 'g', "record call stacks", NULL },
	{ "max-depth", 0, POPT_ARG_STRING, NULL, MAX_DEPTH,
	  "keep this many callers of each sample (default: 512); implies -g", "N" },
	{ "unwind", 0, POPT_ARG_STRING, NULL, UNWIND, "how to find the callers; implies -g",
	  "auto|bpf|copy|fp" },
	{ "unwind-memory", 0, POPT_ARG_STRING, NULL, UNWIND_MEMORY,
	  "room for unwind tables (default: 24M)", "SIZE" },
	{ "wall", 0, POPT_ARG_NONE, NULL, WALL, "count time off the CPU too; implies -g", NULL },
	{ "append", 'a', POPT_ARG_NONE, NULL, 'a', "add to the current session", NULL },
	{ "session-dir", 'd', POPT_ARG_STRING, NULL, 'd',
	  "record here instead of in ./" OP_LOCAL_SESSION_DIR, "DIR" },
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "have reports show each thread apart",
	  NULL },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "have reports show each CPU apart", NULL },
	{ "vmlinux", 'k', POPT_ARG_STRING, NULL, 'k',
	  "take the kernel's names and lines from this file", "FILE" },
	{ "group", 0, POPT_ARG_STRING, NULL, GROUP, "let only you and this group read the data",
	  "NAME" },
	{ "cpu-buffer-size", 0, POPT_ARG_STRING, NULL, CPU_BUFFER_SIZE,
	  "buffer this many samples for each CPU", "N" },
	{ "backend", 0, POPT_ARG_STRING, NULL, BACKEND,
	  "sample through the kernel module (with -s), perf_event or ptrace",
	  "auto|module|perf|process" },
	{ "keep-binaries", 0, POPT_ARG_STRING, NULL, KEEP_BINARIES,
	  "keep copies of sampled binaries up to this size (default: 1G)", "SIZE" },
	{ "lazy-conversion", 'l', POPT_ARG_NONE, NULL, 'l',
	  "no effect: there is no conversion to put off", NULL },
	{ "verbose", 'V', POPT_ARG_STRING, NULL, 'V', "print the events and the totals", "LIST" },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "print this help", NULL },
	{ "usage", 'u', POPT_ARG_NONE, NULL, 'u', "print the usage line", NULL },
	POPT_TABLEEND
};

static const struct op_keyword verbose_words[] = {
	{ "debug", 1 }, { "record", 1 }, { "convert", 1 }, { "misc", 1 },
	{ "sfile", 1 }, { "arcs", 1 },	 { "all", 1 },	   { NULL, 0 },
};

static op_option_fn handle;

static const struct op_command_line command_line = {
	.name = "operf",
	.synopsis = "[options] (command [args] | --pid PID | --system-wide)",
	.options = table,
	.handle = handle,
	.stop_at_operand = true,
};

/* A thread's ID stands for its process. */
static int take_pid(struct op_source_config *source, const char *text, struct op_error *error)
{
	uint64_t pid;

	if (op_cli_number("--pid", text, 1, INT32_MAX, &pid, error))
		return -1;
	source->pid = (pid_t)op_proc_process_of((uint32_t)pid);
	if (!source->pid)
		return op_fail(error, ESRCH, "there is no process %s; `ps -e` lists them", text);
	return 0;
}

static int take_text(char *to, size_t size, const char *option, const char *text,
		     struct op_error *error)
{
	if (*text && op_copy_text(to, size, text))
		return 0;
	return op_fail(error, EINVAL, "%s needs a name of 1 to %zu bytes", option, size - 1);
}

static int take_vmlinux(struct operf_options *options, const char *path, struct op_error *error)
{
	if (op_kernel_check_vmlinux(path, error))
		return -1;
	options->recorder.kernel.vmlinux = realpath(path, options->vmlinux);
	return options->recorder.kernel.vmlinux ? 0 : op_fail_errno(error, "cannot find %s", path);
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct operf_options *options = context;
	struct op_source_config *source = &options->recorder.source;
	unsigned unused;

	switch (key) {
	case 'e':
		if (!op_events_parse(&source->events, value, error))
			return 0;
		op_error_append(error, "\nError retrieving info for event %s", value);
		return -1;
	case 'F':
		return op_cli_number("-F", value, 1, MAX_HZ, &options->hz, error);
	case 'p':
		return take_pid(source, value, error);
	case 'd':
		return take_text(options->session_dir, sizeof(options->session_dir),
				 "--session-dir", value, error);
	case GROUP:
		return take_text(options->group, sizeof(options->group), "--group", value, error);
	case BACKEND:
		return op_backend_parse_any(&options->backend, "--backend", value, error);
	case KEEP_BINARIES:
		return op_keeper_parse_limit("--keep-binaries", value,
					     &options->recorder.keep.limit, error);
	case 'k':
		return take_vmlinux(options, value, error);
	case CPU_BUFFER_SIZE:
		return op_cli_number("--cpu-buffer-size", value, 0, OP_MAX_BUFFER_SAMPLES,
				     &source->cpu_buffer_size, error);
	case MAX_DEPTH:
		options->stacks = true;
		return op_cli_number("--max-depth", value, 1, OP_MAX_STACK_DEPTH, &options->depth,
				     error);
	case UNWIND:
		options->stacks = true;
		return op_unwind_parse(&source->unwind, "--unwind", value, error);
	case UNWIND_MEMORY:
		return op_unwind_parse_memory(&source->table_memory, "--unwind-memory", value,
					      error);
	case 'V':
		options->verbose = true;
		return op_cli_keywords("--verbose", value, verbose_words, &unused, error);
	case CGROUP:
		options->system_wide = true;
		source->cgroup = options->cgroup;
		return op_cgroup_resolve("--cgroup", value, options->cgroup, error);
	case 's':
		options->system_wide = true;
		break;
	case 'g':
		options->stacks = true;
		break;
	case WALL:
		options->stacks = source->wall = true;
		break;
	case 'a':
		options->append = true;
		break;
	case 't':
		options->recorder.separate |= OP_SEPARATE_THREAD;
		break;
	case 'c':
		options->recorder.separate |= OP_SEPARATE_CPU;
		break;
	case 'v':
		op_cli_version(command_line.name);
		options->finished = true;
		break;
	case 'h':
	case 'u':
		op_cli_help(&command_line, stdout, key == 'h');
		options->finished = true;
		break;
	default:
		break;
	}
	return 0;
}

static int check_wall(struct op_source_config *source, struct op_error *error)
{
	if (source->cgroup)
		return op_fail(
			error, EINVAL,
			"--wall cannot go with --cgroup. Give it a command alone, or --pid.");
	if (source->scope == OP_SCOPE_MACHINE)
		return op_fail(error, EINVAL,
			       "--wall needs a command or --pid: on a whole machine, idle threads "
			       "would drown all else.");
	if (!source->events.len)
		op_events_prefer_timer(&source->events);
	if (source->events.len > 1 || !op_event_is_timer(&source->events.at[0]))
		return op_fail(
			error, EINVAL,
			"--wall measures time, so its only event is TIMER. Set its rate with -F.");
	return 0;
}

int operf_options_parse(struct operf_options *options, int argc, char **argv,
			struct op_error *error)
{
	struct op_recorder_config *recorder = &options->recorder;

	*options = (struct operf_options){
		.recorder.separate = OP_SEPARATE_LIB | OP_SEPARATE_KERNEL,
		.recorder.flush_interval = FLUSH_INTERVAL,
		.recorder.keep.limit = OP_DEFAULT_KEEP_LIMIT,
		.recorder.tool = command_line.name,
		.depth = STACK_DEPTH,
		.session_dir = OP_LOCAL_SESSION_DIR,
	};
	if (op_cli_parse(&command_line, argc, argv, options, &options->command, error))
		return -1;
	bool others = options->system_wide || options->command.len;

	if (options->finished)
		return 0;
	if (recorder->source.pid ? others : !others)
		return op_fail(error, EINVAL, "name one thing to profile.\nusage: operf %s",
			       command_line.synopsis);
	recorder->source.scope = options->system_wide	? OP_SCOPE_MACHINE
				 : recorder->source.pid ? OP_SCOPE_PROCESS
							: OP_SCOPE_COMMAND;
	recorder->source.stack_depth = options->stacks ? (unsigned)options->depth : 0;
	if (recorder->source.wall && check_wall(&recorder->source, error))
		return -1;
	if (options->system_wide || options->group[0])
		return op_access_restrict(&recorder->access, options->group, error);
	return 0;
}
