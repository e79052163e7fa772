// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/command.h"

#include <string.h>

#include "libop/base/file.h"
#include "libop/base/progress.h"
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
	SEPARATE,
	IGNORE_MTIME,
};

enum {
	MAX_NOTICES = 1000 /* that are kept for a sheet or an export to repeat */
};

const struct poptOption pp_share_options[] = {
	{ "threshold", 't', POPT_ARG_STRING, NULL, 't', "hide what holds a smaller share",
	  "PERCENT" },
	{ "confidence", 0, POPT_ARG_NONE, NULL, CONFIDENCE, "add a 95% interval to each percentage",
	  NULL },
	{ "separate", 0, POPT_ARG_STRING, NULL, SEPARATE,
	  "show apart: lib, kernel, thread, cpu, all or none", "LIST" },
	POPT_TABLEEND,
};

const struct poptOption pp_input_options[] = {
	{ "exclude-dependent", 'x', POPT_ARG_NONE, NULL, 'x',
	  "count only each application's own code", NULL },
	{ "session-dir", 0, POPT_ARG_STRING, NULL, SESSION_DIR,
	  "read this, not ./" OP_LOCAL_SESSION_DIR " or " OP_SYSTEM_SESSION_DIR, "DIR" },
	{ "image-path", 'p', POPT_ARG_STRING, NULL, 'p', "look here for moved or rebuilt binaries",
	  "DIRS" },
	{ "root", 'R', POPT_ARG_STRING, NULL, 'R', "put this before the recorded paths", "DIR" },
	{ "ignore-mtime", 0, POPT_ARG_NONE, NULL, IGNORE_MTIME,
	  "for OProfile's files, use binaries of any date", NULL },
	{ "debuginfod-timeout", 0, POPT_ARG_STRING, NULL, DEBUGINFOD_TIMEOUT,
	  "wait this long in all for DEBUGINFOD_URLS (30)", "SECONDS" },
	{ "verbose", 'V', POPT_ARG_STRING, NULL, 'V', "say what was read; LIST may be \"all\"",
	  "LIST" },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "show the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, '?', "show this help", NULL },
	{ "usage", 0, POPT_ARG_NONE, NULL, USAGE, "list the options briefly", NULL },
	POPT_TABLEEND
};

const struct poptOption pp_common_options[] = {
	{ "include-symbols", 'i', POPT_ARG_STRING, NULL, 'i', "count only these symbols", "NAMES" },
	{ "exclude-symbols", 'e', POPT_ARG_STRING, NULL, 'e', "leave out these symbols", "NAMES" },
	{ "merge", 'm', POPT_ARG_STRING, NULL, 'm', "merge cpu, lib, tid, tgid, unitmask or all",
	  "LIST" },
	{ "demangle", 'D', POPT_ARG_STRING, NULL, 'D', "none, normal (the default) or smart",
	  "STYLE" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_input_options, 0, NULL, NULL },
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

int pp_option_percent(double *percent, const char *option, const char *value, double max,
		      struct op_error *error)
{
	char *end;

	*percent = strtod(value, &end);
	if (end != value && !end[*end == '%'] && *percent >= 0 && *percent <= max)
		return 0;
	return op_fail(error, EINVAL, "%s needs a percentage from 0 to %g, not \"%s\"", option, max,
		       value);
}

static int add_separation(struct pp_request *request, const char *value, struct op_error *error)
{
	enum {
		NONE = 1 << 16,
		PROGRAMS = OP_SEPARATE_LIB | OP_SEPARATE_KERNEL
	};
	static const struct op_keyword keywords[] = {
		{ "none", NONE },
		{ "lib", OP_SEPARATE_LIB },
		{ "library", OP_SEPARATE_LIB },
		{ "kernel", PROGRAMS },
		{ "thread", OP_SEPARATE_THREAD },
		{ "cpu", OP_SEPARATE_CPU },
		{ "all", PROGRAMS | OP_SEPARATE_THREAD | OP_SEPARATE_CPU },
		{ 0 },
	};
	unsigned bits;

	if (op_cli_keywords("--separate", value, keywords, &bits, error))
		return -1;
	request->forgets_separation |= (bits & NONE) != 0;
	request->separate |= bits & ~(unsigned)NONE;
	request->crosses_axes |= (bits & (OP_SEPARATE_THREAD | OP_SEPARATE_CPU)) != 0;
	return 0;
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
	return pp_option_list(&command->merged, value, error);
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
		return pp_option_percent(&command->view.threshold, "--threshold", value, 100,
					 error);
	case SEPARATE:
		return add_separation(request, value, error);
	case IGNORE_MTIME:
		request->search.ignores_mtime = true;
		return 0;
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

int pp_command_select(struct pp_command *command, const struct op_list *terms,
		      struct op_error *error)
{
	op_vec_each(term, terms) {
		if (strcmp(*term, "{") == 0 || strcmp(*term, "}") == 0)
			return op_fail(error, EINVAL, "only opreport takes a differential profile");
		if (pp_spec_add(&command->request.spec, *term, error))
			return -1;
	}
	return 0;
}

int pp_command_parse(struct pp_command *command, int argc, char **argv, void *context,
		     struct op_error *error)
{
	op_progress_enable();
	command->view.profile = &command->profile;
	command->view.out = stdout;
	command->request.search.debuginfod_seconds = OP_DEBUGINFOD_SECONDS;
	if (op_cli_parse(command->line, argc, argv, context, &command->terms, error))
		return -1;
	return command->compares ? 0 : pp_command_select(command, &command->terms, error);
}

/* If it has just one session, that need not be named. */
static int choose_only_session(struct pp_request *request, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };
	op_auto_buf struct op_buf text = { 0 };

	op_buf_printf(&text, "%s/samples", request->session_dir);
	if (request->spec.values[PP_TAG_SESSION].len ||
	    op_list_dir(AT_FDCWD, op_buf_text(&text), &names) || names.len != 1 ||
	    **names.at == '.')
		return 0;
	text.len = 0;
	op_buf_printf(&text, "session:%s", *names.at);
	return pp_spec_add(&request->spec, op_buf_text(&text), error);
}

/* An archive has both the sessions and the binaries. */
static int use_archive(struct pp_request *request, const char *archive, struct op_error *error)
{
	char dir[PATH_MAX];

	if (!op_path_below(dir, archive, OP_SYSTEM_SESSION_DIR) || access(dir, F_OK))
		return op_fail(
			error, ENOENT,
			"No sample found: %s is no archive, as it has no " OP_SYSTEM_SESSION_DIR
			". Name the directory that oparchive wrote, unpacked.",
			archive);
	if (pp_option_path(&request->session_dir, "archive:", dir, error) ||
	    pp_option_path(&request->search.root, "archive:", archive, error))
		return -1;
	return choose_only_session(request, error);
}

static bool names_only_paths(const struct pp_spec *spec)
{
	op_vec_each(session, &spec->values[PP_TAG_SESSION])
		if (!strchr("/.", *session->text))
			return false;
	return spec->values[PP_TAG_SESSION].len;
}

static int use_default_dir(struct pp_command *command, struct op_error *error)
{
	char *dir = pp_default_session_dir(OP_SYSTEM_SESSION_DIR);

	if (!dir)
		return op_fail_memory(error);
	command->request.session_dir = dir;
	if (command->dir_stated || names_only_paths(&command->request.spec))
		return 0;
	command->dir_stated = true;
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
	return op_search_begin(search) ? op_fail_memory(error) : 0;
}

static void take_notice(void *context, const char *message)
{
	struct pp_command *command = context;
	op_auto_free char *text = NULL;

	if (asprintf(&text, "%s%s", command->side ?: "", message) < 0)
		text = NULL;
	op_print_message(stderr, text ?: message);
	if (command->notices.len < MAX_NOTICES)
		op_list_add(&command->notices, text ?: message);
}

int pp_command_prepare(struct pp_command *command, struct op_error *error)
{
	const struct pp_value *archive = command->request.spec.values[PP_TAG_ARCHIVE].at;

	op_warn_to(NULL, NULL);
	if ((archive && use_archive(&command->request, archive->text, error)) ||
	    (!command->request.session_dir && use_default_dir(command, error)))
		return -1;
	return begin_search(command, error);
}

int pp_load_and_state(struct pp_profile *profile, struct pp_request *request,
		      struct op_error *error)
{
	if (pp_sessions_list_kept(&request->search.kept, request->session_dir, &request->spec))
		return op_fail_memory(error);
	int result = pp_profile_load(profile, request, error);

	/* Even after a failure: they may be the reason that there is nothing to show. */
	pp_state_losses(&profile->reader);
	if (request->search.verbose)
		pp_state_inputs(profile);
	if (result)
		return -1;
	pp_state_columns(profile);
	pp_state_waiting(profile);
	pp_state_ends(profile);
	return pp_state_missing(profile, &request->search, error);
}

int pp_command_load(struct pp_command *command, struct op_error *error)
{
	if (pp_command_prepare(command, error))
		return -1;
	op_warn_to(take_notice, command);
	return pp_load_and_state(&command->profile, &command->request, error);
}

int pp_command_load_both(struct pp_command *old, struct pp_command *new, struct op_error *error)
{
	old->side = "old: ";
	new->side = "new: ";
	if (pp_command_load(old, error))
		return -1;
	new->dir_stated = old->dir_stated;
	new->notices = old->notices;
	old->notices = (struct op_list){ 0 };
	int result = pp_command_load(new, error);

	new->side = NULL;
	return result;
}

void pp_command_begin_sheet(struct pp_command *command, const char *view, unsigned extras)
{
	struct pp_sheet *sheet = &command->sheet;

	if (!sheet->format)
		return;
	sheet->view = view;
	sheet->extras = extras;
	sheet->no_header = command->view.no_header;
	sheet->out = command->view.out;
	sheet->profile = &command->profile;
	command->view.sheet = sheet;
	command->view.no_header = true;
	pp_sheet_begin(sheet);
}

void pp_command_free(struct pp_command *command)
{
	pp_profile_free(&command->profile);
	pp_request_free(&command->request);
	op_list_free(&command->terms);
	op_list_free(&command->merged);
	op_list_free(&command->notices);
}

int pp_command_finish(struct pp_command *command, int result, struct op_error *error)
{
	char prefix[64];

	op_warn_to(NULL, NULL);
	if (command->view.sheet && !result)
		pp_sheet_end(&command->sheet, &command->notices);
	bool failed = ferror(command->view.out);

	if ((fclose(command->view.out) || failed) && !result)
		result = op_fail_errno(error, "cannot write the report");
	pp_command_free(command);
	if (!result)
		return EXIT_SUCCESS;
	snprintf(prefix, sizeof(prefix), "%s error: ", command->line->name);
	return op_cli_fail(error->code == PP_NO_MATCH ? "error: " : prefix, error, EXIT_FAILURE);
}
