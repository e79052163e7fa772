// SPDX-License-Identifier: GPL-2.0-or-later
/* opcalls live: records a program and replays it, and leaves no file unless -d is given. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "libop/base/verbs.h"
#include "utils/calls/record.h"
#include "utils/calls/verbs.h"

static int show(op_verb_fn *verb, const char *dir, const struct op_list *more,
		struct op_error *error)
{
	op_auto_list struct op_list words = { 0 };
	bool failed = op_list_add(&words, "opcalls") || op_list_add(&words, "-d") ||
		      op_list_add(&words, dir);
	int status = 0;

	op_vec_each(word, more)
		failed |= op_list_add(&words, *word) != 0;
	if (failed || !op_vec_add(&words))
		return op_fail_memory(error);
	words.len--;
	return verb((int)words.len, words.at, &status, error);
}

static int record_and_show(struct record_options *options, const char *dir, int *status,
			   struct op_error *error)
{
	sigset_t pipe_only;

	if (record_run(options, dir, status, error))
		return -1;
	/* A reader such as head must not end us before the trace is removed. */
	sigemptyset(&pipe_only);
	sigaddset(&pipe_only, SIGPIPE);
	sigprocmask(SIG_BLOCK, &pipe_only, NULL);
	if (options->reports && show(opcalls_report, dir, &(struct op_list){ 0 }, error))
		return -1;
	return show(opcalls_replay, dir, &options->for_replay, error) && error->code != EPIPE ? -1
											      : 0;
}

int opcalls_live(int argc, char **argv, int *status, struct op_error *error)
{
	OP_GUARD(record_options_free) struct record_options options = { 0 };
	char dir[PATH_MAX], file[PATH_MAX + 16];

	if (record_options_parse(&options, true, argc, argv, error))
		return -1;
	if (options.finished)
		return 0;
	if (op_launch_check(options.command.at[0], error)) {
		if (strcmp(options.command.at[0], argv[1]) == 0 && !strchr(argv[1], '/'))
			op_error_append(error,
					"\nNor is it a verb; \"opcalls --help\" lists them.");
		return -1;
	}
	if (options.dir)
		return record_and_show(&options, options.dir, status, error);
	snprintf(dir, sizeof(dir), "%s/opcalls.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(dir))
		return op_fail_errno(error, "cannot make %s; name a directory with -d", dir);
	options.is_temporary = true;
	int result = record_and_show(&options, dir, status, error);

	snprintf(file, sizeof(file), "%s/" OP_CALLS_FILE, dir);
	unlink(file);
	rmdir(dir);
	return result;
}
