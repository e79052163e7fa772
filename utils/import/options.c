// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/import/options.h"

#include <string.h>

#include "libop/base/cli.h"
#include "libop/base/file.h"
#include "libop/keep/keeper.h"

enum {
	SESSION_DIR = 256,
	SESSION,
	APPEND,
	KEEP_BINARIES,
	KALLSYMS,
	USAGE,
};

static const struct poptOption session_options[] = {
	{ "session-dir", 0, POPT_ARG_STRING, NULL, SESSION_DIR,
	  "import here (default: ./" OP_LOCAL_SESSION_DIR ")", "DIR" },
	{ "session", 0, POPT_ARG_STRING, NULL, SESSION,
	  "import to this session (default: " OP_CURRENT_SESSION ")", "NAME" },
	{ "append", 0, POPT_ARG_NONE, NULL, APPEND, "add to the session", NULL },
	{ "image-path", 'p', POPT_ARG_STRING, NULL, 'p', "also seek binaries below these", "DIRS" },
	{ "kallsyms", 0, POPT_ARG_STRING, NULL, KALLSYMS,
	  "a copy of /proc/kallsyms from the recorded boot", "FILE" },
	{ "keep-binaries", 0, POPT_ARG_STRING, NULL, KEEP_BINARIES,
	  "room for copies of binaries (default: 1G)", "SIZE" },
	POPT_TABLEEND
};

static const struct poptOption abi_options[] = {
	{ "abi", 'a', POPT_ARG_STRING, NULL, 'a', "the abi file of its session", "FILE" },
	{ "output", 'o', POPT_ARG_STRING, NULL, 'o', "write it here, in native layout", "FILE" },
	{ "force", 'f', POPT_ARG_NONE, NULL, 'f', "even if its layout is native", NULL },
	POPT_TABLEEND
};

static const struct poptOption all_options[] = {
	{ "verbose", 'V', POPT_ARG_NONE, NULL, 'V', "say what was read", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "show the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, '?', "show this help", NULL },
	{ "usage", 0, POPT_ARG_NONE, NULL, USAGE, "show a brief summary", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)session_options, 0,
	  "For perf.data or folded stacks (- is standard input):", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)abi_options, 0,
	  "For a sample file that OProfile wrote on another architecture:", NULL },
	POPT_TABLEEND
};

static op_option_fn handle;

static const struct op_command_line command = {
	.name = "opimport",
	.synopsis = "[OPTION...] FILE",
	.options = all_options,
	.handle = handle,
};

static int set_text(char **text, const char *option, const char *value, struct op_error *error)
{
	if (!*value)
		return op_fail(error, EINVAL, "%s needs a name", option);
	free(*text);
	*text = strdup(value);
	return *text ? 0 : op_fail_memory(error);
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct import_options *options = context;

	for (const struct poptOption *option = session_options; option->longName; option++)
		if (option->val == key)
			options->session_option = option->longName;
	switch (key) {
	case SESSION_DIR:
		return set_text(&options->session_dir, "--session-dir", value, error);
	case SESSION:
		return set_text(&options->session, "--session", value, error);
	case KALLSYMS:
		return set_text(&options->kallsyms, "--kallsyms", value, error);
	case 'a':
		return set_text(&options->abi, "--abi", value, error);
	case 'o':
		return set_text(&options->output, "--output", value, error);
	case 'p':
		return op_list_split(&options->search.dirs, value) ? op_fail_memory(error) : 0;
	case KEEP_BINARIES:
		return op_keeper_parse_limit("--keep-binaries", value, &options->keep_limit, error);
	case APPEND:
		options->append = true;
		return 0;
	case 'f':
		options->force = true;
		return 0;
	case 'V':
		options->verbose = true;
		return 0;
	case 'v':
		op_cli_version(command.name);
		break;
	default:
		op_cli_help(&command, stdout, key != USAGE);
	}
	options->answered = true;
	return 0;
}

static int check_paths(const struct import_options *options, struct op_error *error)
{
	op_auto_close int fd =
		options->kallsyms ? op_open_regular(AT_FDCWD, options->kallsyms, 0, NULL) : -1;
	struct stat status;

	if (options->kallsyms && fd < 0)
		return op_fail(error, errno, "cannot read the kallsyms file %s: %s",
			       options->kallsyms,
			       errno == EINVAL ? "not a regular file" : strerror(errno));
	op_vec_each(dir, &options->search.dirs)
		if (stat(*dir, &status) || !S_ISDIR(status.st_mode))
			return op_fail(error, ENOTDIR, "--image-path: %s is not a directory", *dir);
	return 0;
}

int import_options_parse(struct import_options *options, int argc, char **argv,
			 struct op_error *error)
{
	options->keep_limit = OP_DEFAULT_KEEP_LIMIT;
	if (op_cli_parse(&command, argc, argv, options, &options->inputs, error))
		return -1;
	if (options->answered)
		return 0;
	if (options->inputs.len != 1)
		return op_fail(error, EINVAL, "name exactly one input file. See opimport --help.");
	if (!options->abi && !options->output && !options->force)
		return op_search_begin(&options->search) ? op_fail_memory(error)
							 : check_paths(options, error);
	if (!options->abi || !options->output)
		return op_fail(error, EINVAL,
			       "a sample file of OProfile needs both --abi and --output. For "
			       "perf.data or folded stacks, name the place with --session-dir.");
	if (options->session_option)
		return op_fail(error, EINVAL,
			       "--%s is meaningless with --abi, which converts one sample file",
			       options->session_option);
	return 0;
}

void import_options_free(struct import_options *options)
{
	op_list_free(&options->inputs);
	op_search_free(&options->search);
	free(options->session_dir);
	free(options->session);
	free(options->kallsyms);
	free(options->abi);
	free(options->output);
}
