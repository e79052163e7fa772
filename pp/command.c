// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/command.h"

#include <string.h>

#include "libop/store/session.h"
#include "pp/model/sessions.h"
#include "pp/view/missing.h"
#include "pp/view/notices.h"
#include "pp/view/stack_notices.h"

enum {
	SESSION_DIR = 256,
	CONFIDENCE,
	USAGE,
	DEBUGINFOD_TIMEOUT,
};

const struct poptOption pp_share_options[] = { { "threshold", 't', POPT_ARG_STRING, NULL, 't',
						 "hide what holds a smaller share", "PERCENT" },
					       { "confidence", 0, POPT_ARG_NONE, NULL, CONFIDENCE,
						 "add a 95% interval to each percentage", NULL },
					       POPT_TABLEEND };

const struct poptOption pp_common_options[] = {
	{ "include-symbols", 'i', POPT_ARG_STRING, NULL, 'i', "count only these symbols", "NAMES" },
	{ "exclude-symbols", 'e', POPT_ARG_STRING, NULL, 'e', "leave out these symbols", "NAMES" },
	{ "exclude-dependent", 'x', POPT_ARG_NONE, NULL, 'x',
	  "count only each application's own code", NULL },
	{ "merge", 'm', POPT_ARG_STRING, NULL, 'm', "merge cpu, lib, tid, tgid, unitmask or all",
	  "LIST" },
	{ "demangle", 'D', POPT_ARG_STRING, NULL, 'D', "none, normal (the default) or smart",
	  "STYLE" },
	{ "session-dir", 0, POPT_ARG_STRING, NULL, SESSION_DIR,
	  "read this, not ./" OP_LOCAL_SESSION_DIR " or " OP_SYSTEM_SESSION_DIR, "DIR" },
	{ "image-path", 'p', POPT_ARG_STRING, NULL, 'p', "look here for moved or rebuilt binaries",
	  "DIRS" },
	{ "root", 'R', POPT_ARG_STRING, NULL, 'R', "put this before the recorded paths", "DIR" },
	{ "debuginfod-timeout", 0, POPT_ARG_STRING, NULL, DEBUGINFOD_TIMEOUT,
	  "wait this long in all for DEBUGINFOD_URLS (30)", "SECONDS" },
	{ "verbose", 'V', POPT_ARG_STRING, NULL, 'V', "say what was read; LIST may be \"all\"",
	  "LIST" },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "show the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, '?', "show this help", NULL },
	{ "usage", 0, POPT_ARG_NONE, NULL, USAGE, "list the options briefly", NULL },
	POPT_TABLEEND
};

int pp_option_path(char **path, const char *option, const char *value, struct op_error *error)
{
	if (!*value)
		return op_fail(error, EINVAL, "%s needs a path", option);
	free(*path);
	*path = strdup(value);
	return *path ? 0 : op_fail_memory(error);
}

int pp_option_list(struct op_list *list, const char *value, struct op_error *error)
{
	return op_list_split(list, value) ? op_fail_memory(error) : 0;
}

static int set_threshold(struct pp_view *view, const char *value, struct op_error *error)
{
	char *end;

	view->threshold = strtod(value, &end);
	if (end != value && !end[*end == '%'] && view->threshold >= 0 && view->threshold <= 100)
		return 0;
	return op_fail(error, EINVAL, "--threshold needs a percentage from 0 to 100, not \"%s\"",
		       value);
}

static int add_merge(struct pp_command *command, const char *value, struct op_error *error)
{
	const unsigned all = PP_MERGE_CPU | PP_MERGE_TID | PP_MERGE_TGID | PP_MERGE_UNIT_MASK |
			     (command->merges_libraries ? 0 : PP_MERGE_LIB);
	const struct op_keyword keywords[] = {
		{ "cpu", PP_MERGE_CPU },
		{ "lib", PP_MERGE_LIB },
		{ "tid", PP_MERGE_TID },
		{ "tgid", PP_MERGE_TGID },
		{ "unitmask", PP_MERGE_UNIT_MASK },
		{ "all", all },
		{ 0 },
	};
	unsigned bits;

	if (op_cli_keywords("--merge", value, keywords, &bits, error))
		return -1;
	if (bits & ~all)
		return op_fail(error, EINVAL,
			       "--merge=lib is meaningless here: libraries are always merged");
	command->request.merge |= bits;
	return 0;
}

static int set_demangling(struct pp_request *request, const char *value, struct op_error *error)
{
	static const char *const styles[] = {
		[OP_DEMANGLE_NORMAL] = "normal",
		[OP_DEMANGLE_NONE] = "none",
		[OP_DEMANGLE_SMART] = "smart",
	};

	for (enum op_demangling style = 0; style < OP_COUNT(styles); style++) {
		if (strcmp(value, styles[style]) == 0) {
			request->demangling = style;
			return 0;
		}
	}
	return op_fail(error, EINVAL, "--demangle takes none, normal or smart, not \"%s\"", value);
}

static int set_verbose(struct pp_command *command, const char *value, struct op_error *error)
{
	/* OProfile's topics. They all mean the same here. */
	static const struct op_keyword topics[] = {
		{ "all", 1 },	{ "debug", 1 }, { "bfd", 1 }, { "level1", 1 },
		{ "sfile", 1 }, { "stats", 1 }, { "xml", 1 }, { 0 },
	};
	unsigned bits;

	command->verbose = true;
	return op_cli_keywords("--verbose", value, topics, &bits, error);
}

static void answer(struct pp_command *command, int key)
{
	if (command->answered)
		return;
	command->answered = true;
	if (key == 'v')
		op_cli_version(command->line->name);
	else
		op_cli_help(command->line, stdout, key != USAGE);
}

int pp_command_option(struct pp_command *command, int key, const char *value,
		      struct op_error *error)
{
	struct pp_request *request = &command->request;

	switch (key) {
	case 't':
		return set_threshold(&command->view, value, error);
	case 'i':
		return pp_option_list(&request->include_symbols, value, error);
	case 'e':
		return pp_option_list(&request->exclude_symbols, value, error);
	case 'x':
		request->exclude_dependent = true;
		return 0;
	case 'm':
		return add_merge(command, value, error);
	case 'D':
		return set_demangling(request, value, error);
	case CONFIDENCE:
		command->view.confidence = true;
		return 0;
	case SESSION_DIR:
		return pp_option_path(&request->session_dir, "--session-dir", value, error);
	case 'p':
		return pp_option_list(&request->search.dirs, value, error);
	case 'R':
		return pp_option_path(&request->search.root, "--root", value, error);
	case DEBUGINFOD_TIMEOUT:
		return op_cli_number("--debuginfod-timeout", value, 0, 86400,
				     &request->search.debuginfod_seconds, error);
	case 'V':
		return set_verbose(command, value, error);
	default:
		answer(command, key);
		return 0;
	}
}

int pp_command_parse(struct pp_command *command, int argc, char **argv, void *context,
		     struct op_error *error)
{
	op_auto_list struct op_list terms = { 0 };

	command->view.profile = &command->profile;
	command->view.out = stdout;
	command->request.search.debuginfod_seconds = OP_DEBUGINFOD_SECONDS;
	if (op_cli_parse(command->line, argc, argv, context, &terms, error))
		return -1;
	op_vec_each(term, &terms)
		if (pp_spec_add(&command->request.spec, *term, error))
			return -1;
	return 0;
}

static int use_default_dir(struct pp_command *command, struct op_error *error)
{
	char *dir = pp_default_session_dir(OP_SYSTEM_SESSION_DIR);

	if (!dir)
		return op_fail_memory(error);
	command->request.session_dir = dir;
	op_warn("Using %s/samples/ for %s", dir, command->dir_notice);
	if (strcmp(dir, OP_SYSTEM_SESSION_DIR) != 0 &&
	    pp_session_is_newer(OP_SYSTEM_SESSION_DIR, dir))
		op_warn("note: %s holds a newer recording; read it with --session-dir=%s.",
			OP_SYSTEM_SESSION_DIR, OP_SYSTEM_SESSION_DIR);
	return 0;
}

static int begin_search(struct pp_command *command, struct op_error *error)
{
	struct pp_request *request = &command->request;
	struct op_search *search = &request->search;

	search->names_only = request->depth < PP_DEPTH_LINES;
	search->verbose = command->verbose;
	if (pp_sessions_list_kept(&search->kept, request->session_dir, &request->spec) ||
	    op_search_begin(search))
		return op_fail_memory(error);
	return 0;
}

int pp_command_load(struct pp_command *command, struct op_error *error)
{
	if ((!command->request.session_dir && use_default_dir(command, error)) ||
	    begin_search(command, error))
		return -1;
	int result = pp_profile_load(&command->profile, &command->request, error);

	/* Even after a failure: they may be the reason that there is nothing to show. */
	pp_state_losses(&command->profile.reader);
	if (command->verbose)
		pp_state_inputs(&command->profile);
	if (result)
		return -1;
	pp_state_columns(&command->profile);
	pp_state_waiting(&command->profile);
	pp_state_ends(&command->profile);
	return pp_state_missing(&command->profile, &command->request.search, error);
}

int pp_command_finish(struct pp_command *command, int result, struct op_error *error)
{
	bool failed = ferror(command->view.out);
	char prefix[64];

	if ((fclose(command->view.out) || failed) && !result)
		result = op_fail_errno(error, "cannot write the report");
	pp_profile_free(&command->profile);
	pp_request_free(&command->request);
	if (!result)
		return EXIT_SUCCESS;
	snprintf(prefix, sizeof(prefix), "%s error: ", command->line->name);
	return op_cli_fail(error->code == PP_NO_MATCH ? "error: " : prefix, error, EXIT_FAILURE);
}
