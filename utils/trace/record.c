// SPDX-License-Identifier: GPL-2.0-or-later
/* optrace record: traces while a command runs, or until the user interrupts. */
#include "libop/base/clock.h"
#include "libop/ftrace/names.h"
#include "utils/trace/record_command.h"
#include "utils/trace/record_sink.h"
#include "utils/trace/verbs.h"

/* How often the readers are checked, and fleeting names collected. */
#define TICK (100 * OP_MILLISECOND)

struct recording {
	struct record_options options;
	struct record_command command;
	struct op_ftrace_session session;
	struct record_sink sink;
};

static void recording_free(struct recording *recording)
{
	record_options_free(&recording->options);
}

/* The command has our name until it is released. */
static void name_tasks(struct recording *recording)
{
	const struct record_command *command = &recording->command;

	op_task_names_add_living(&recording->sink.names);
	if (command->name && op_ftrace_shares_pids())
		op_task_names_put(&recording->sink.names, command->child.pid,
				  op_base_name(command->name));
}

static int trace(struct recording *recording, struct op_error *error)
{
	struct record_options *options = &recording->options;
	struct op_ftrace_session *session = &recording->session;
	struct record_sink *sink = &recording->sink;

	if (op_ftrace_mount(error) || record_command_prepare(&recording->command, options, error) ||
	    op_ftrace_plan_resolve(&options->plan, error) ||
	    op_ftrace_begin(session, &options->plan, false, error))
		return -1;
	bool collect_names = !options->address && op_task_names_are_fleeting();

	if (options->address)
		name_tasks(recording);
	if (record_sink_open(sink, options, session, error) || op_drain_start(sink->drain, error) ||
	    op_ftrace_ignore_us(session, &options->plan, error) ||
	    op_ftrace_switch(session, true, error) ||
	    record_command_release(&recording->command, error))
		return -1;
	if (!recording->command.name && !options->quiet)
		op_warn("optrace: recording; Ctrl-C or \"kill -INT %d\" ends it", getpid());
	while (!record_command_wait(&recording->command, TICK) && !op_drain_has_failed(sink->drain))
		if (collect_names)
			op_task_names_add_traced(&sink->names);
	if (op_ftrace_switch(session, false, error))
		return -1;
	if (!options->address) /* the kernel notes a name only when its task leaves a CPU */
		op_task_names_add_living(&sink->names);
	return record_sink_collect(sink, session, error);
}

/* A trace is worth saving even if tracefs cannot be restored. */
static int record(struct recording *recording, struct op_error *error)
{
	struct op_error restoring;
	int result = trace(recording, error);

	record_sink_let_go(&recording->sink);
	bool restored = op_ftrace_end(&recording->session, &restoring) == 0;

	if (!result)
		result = record_sink_commit(&recording->sink, error);
	if (restored)
		return result;
	if (result)
		op_error_append(error, "\n%s", restoring.message);
	else
		*error = restoring;
	return -1;
}

int optrace_record(int argc, char **argv, int *status, struct op_error *error)
{
	OP_GUARD(recording_free) struct recording recording = { .session = OP_FTRACE_NO_SESSION };

	if (record_options_parse(&recording.options, RECORD_PLAN | RECORD_FILE | RECORD_NETWORK,
				 argc, argv, error))
		return -1;
	if (recording.options.finished)
		return 0;
	int result = record(&recording, error);

	/* The command may run for hours yet, so neither the reason nor a full disk can wait. */
	if (result)
		op_warn("optrace error: %s", error->message);
	record_sink_free(&recording.sink);
	int command_status = record_command_finish(&recording.command);

	*status = result ? EXIT_FAILURE : command_status;
	return 0;
}
