// SPDX-License-Identifier: GPL-2.0-or-later
/* optrace start, stop, extract and reset: a trace that stays in the kernel between commands. */
#include "libop/base/clock.h"
#include "utils/trace/record_command.h"
#include "utils/trace/record_sink.h"
#include "utils/trace/verbs.h"

#define auto_options OP_GUARD(record_options_free)
#define auto_session OP_GUARD(op_ftrace_leave)

static int start(struct record_options *options, struct record_command *command,
		 struct op_error *error)
{
	auto_session struct op_ftrace_session session = OP_FTRACE_NO_SESSION;
	struct op_error restoring;

	if (op_ftrace_mount(error) || record_command_prepare(command, options, error) ||
	    op_ftrace_plan_resolve(&options->plan, error))
		return -1;
	if (!op_ftrace_begin(&session, &options->plan, true, error) &&
	    !op_ftrace_switch(&session, true, error) && !record_command_release(command, error))
		return 0;
	if (op_ftrace_end(&session, &restoring))
		op_error_append(error, "\n%s", restoring.message);
	return -1;
}

int optrace_start(int argc, char **argv, int *status, struct op_error *error)
{
	auto_options struct record_options options = { 0 };
	struct record_command command = { 0 };

	if (record_options_parse(&options, RECORD_PLAN, argc, argv, error))
		return -1;
	if (options.finished)
		return 0;
	int result = start(&options, &command, error);

	while (!result && command.name && !record_command_wait(&command, OP_SECOND))
		continue;
	*status = record_command_finish(&command);
	return result;
}

static int resume(struct op_ftrace_session *session, struct op_error *error)
{
	if (op_ftrace_mount(error))
		return -1;
	if (op_ftrace_resume(session, error) == 0)
		return 0;
	if (error->code == ENOENT)
		op_error_set(error, ENOENT, "there is no trace that \"optrace start\" has begun");
	return -1;
}

int optrace_stop(int argc, char **argv, int *status, struct op_error *error)
{
	auto_options struct record_options options = { 0 };
	auto_session struct op_ftrace_session session = OP_FTRACE_NO_SESSION;

	*status = EXIT_SUCCESS;
	if (record_options_parse(&options, 0, argc, argv, error))
		return -1;
	if (options.finished)
		return 0;
	return resume(&session, error) ?: op_ftrace_switch(&session, false, error);
}

/* Reading takes the events out of the kernel, so an interrupt must not end it half done. */
int optrace_extract(int argc, char **argv, int *status, struct op_error *error)
{
	auto_options struct record_options options = { 0 };
	auto_session struct op_ftrace_session session = OP_FTRACE_NO_SESSION;
	OP_GUARD(record_sink_free) struct record_sink sink = { 0 };
	struct record_command none = { 0 };

	*status = EXIT_SUCCESS;
	if (record_options_parse(&options, RECORD_FILE, argc, argv, error))
		return -1;
	if (options.finished)
		return 0;
	if (resume(&session, error) || record_command_prepare(&none, &options, error) ||
	    record_sink_open(&sink, &options, &session, error))
		return -1;
	if (sink.before.read && !sink.before.waiting)
		return op_fail(error, ENODATA, "that trace has been extracted already");
	return record_sink_collect(&sink, &session, error) ?: record_sink_commit(&sink, error);
}

int optrace_reset(int argc, char **argv, int *status, struct op_error *error)
{
	auto_options struct record_options options = { 0 };
	unsigned ended, living;

	*status = EXIT_SUCCESS;
	if (record_options_parse(&options, 0, argc, argv, error))
		return -1;
	if (options.finished)
		return 0;
	if (op_ftrace_mount(error) || op_ftrace_reset(&ended, &living, error))
		return -1;
	if (living)
		op_warn("optrace: traces that go on, since their optrace still runs: %u", living);
	else if (!ended)
		op_warn("optrace: there is nothing of optrace's to undo");
	return 0;
}
