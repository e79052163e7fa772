// SPDX-License-Identifier: GPL-2.0-or-later
/* oparchive: a profile with all that it takes to report on it elsewhere. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "libop/base/progress.h"
#include "pp/archive/files.h"
#include "pp/archive/samples.h"
#include "pp/command.h"

struct oparchive {
	struct pp_command command;
	char *directory;
	bool lists, no_sources;
	struct pp_source_search sources;
};

enum {
	NO_SOURCES = 512,
	SEARCH_DIRS,
	BASE_DIRS,
	INCLUDE_FILE,
	EXCLUDE_FILE,
};

static const struct poptOption options[] = {
	{ "output-directory", 'o', POPT_ARG_STRING, NULL, 'o', "write the archive here", "DIR" },
	{ "list-files", 'l', POPT_ARG_NONE, NULL, 'l', "list the files, and copy nothing", NULL },
	{ "no-sources", 0, POPT_ARG_NONE, NULL, NO_SOURCES, "leave out all source files", NULL },
	{ "search-dirs", 0, POPT_ARG_STRING, NULL, SEARCH_DIRS, "look here for sources", "DIRS" },
	{ "base-dirs", 0, POPT_ARG_STRING, NULL, BASE_DIRS, "strip these from their paths first",
	  "DIRS" },
	{ "include-file", 0, POPT_ARG_STRING, NULL, INCLUDE_FILE, "take only these sources",
	  "GLOBS" },
	{ "exclude-file", 0, POPT_ARG_STRING, NULL, EXCLUDE_FILE, "leave out these sources",
	  "GLOBS" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_input_options, 0, "Common options:", NULL },
	POPT_TABLEEND
};

static int handle_option(void *context, int key, const char *value, struct op_error *error)
{
	struct oparchive *archive = context;

	switch (key) {
	case 'o':
		return pp_option_path(&archive->directory, "--output-directory", value, error);
	case 'l':
		archive->lists = true;
		return 0;
	case NO_SOURCES:
		archive->no_sources = true;
		return 0;
	case SEARCH_DIRS:
		return pp_option_list(&archive->sources.dirs, value, error);
	case BASE_DIRS:
		return pp_option_list(&archive->sources.base_dirs, value, error);
	case INCLUDE_FILE:
		return pp_option_list(&archive->sources.include, value, error);
	case EXCLUDE_FILE:
		return pp_option_list(&archive->sources.exclude, value, error);
	default:
		return pp_command_option(&archive->command, key, value, error);
	}
}

static int check_options(const struct oparchive *archive, struct op_error *error)
{
	char real[PATH_MAX];

	if (archive->sources.base_dirs.len && !archive->sources.dirs.len)
		return op_fail(error, EINVAL, "--base-dirs is meaningless without --search-dirs");
	if (archive->lists)
		return 0;
	if (!archive->directory)
		return op_fail(error, EINVAL,
			       "you must specify --output-directory or --list-files");
	if (realpath(archive->directory, real) && strcmp(real, "/") == 0)
		return op_fail(error, EINVAL, "the output directory cannot be /; name a new one");
	return 0;
}

static void state_result(const struct pp_target *target, const struct op_list *sessions)
{
	op_auto_buf struct op_buf names = { 0 };

	for (size_t i = 0; sessions->len > 1 && i < sessions->len; i++)
		op_buf_printf(&names, "%s%s", i ? "," : " session:", op_base_name(sessions->at[i]));
	op_warn("Wrote %" PRIu64 " files (%.1f MB). Read them with: opreport archive:%s%s",
		target->files, (double)target->bytes / 1e6, target->path, op_buf_text(&names));
}

static int run(struct oparchive *archive, struct op_error *error)
{
	struct pp_command *command = &archive->command;
	struct pp_request *request = &command->request;
	OP_GUARD(pp_target_free)
	struct pp_target target = { .path = archive->lists ? NULL : archive->directory };
	OP_GUARD(pp_gatherer_free)
	struct pp_gatherer gatherer = { &target, &command->profile, request,
					.sources = archive->no_sources ? NULL : &archive->sources };

	if (check_options(archive, error))
		return -1;
	/* All that any report may want. */
	request->depth = PP_DEPTH_INLINES;
	request->stacks = PP_STACKS_ADDRESSES;
	request->needs_code = request->takes_arcs = request->hides_lines = true;
	request->merge |= PP_MERGE_CPU | PP_MERGE_TID | PP_MERGE_TGID;
	pp_gatherer_begin(&gatherer);
	if (pp_command_load(command, error))
		return -1;
	archive->sources.root = request->search.root;
	op_auto_step struct op_step step = { 0 };

	/* A list of files goes to standard output, so it must not meet a line of progress. */
	if (target.path)
		op_step_begin(&step, 0, "Copying files to %s", target.path);
	if (pp_archive_check_sessions(&target, &command->profile, error) ||
	    pp_gather(&gatherer, error) ||
	    pp_archive_sessions(&target, &command->profile, request, error))
		return -1;
	if (target.path)
		state_result(&target, &command->profile.sessions);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct op_command_line line = {
		.name = "oparchive",
		.synopsis = "-o DIR [OPTION...] [PROFILE-SPECIFICATION]",
		.options = options,
		.handle = handle_option,
	};
	struct oparchive archive = { .command = { &line, .dir_notice = "samples directory." } };
	struct op_error error;
	int result = pp_command_parse(&archive.command, argc, argv, &archive, &error);

	signal(SIGXFSZ, SIG_IGN);
	if (!result && !archive.command.answered)
		result = run(&archive, &error);
	free(archive.directory);
	pp_source_search_free(&archive.sources);
	return pp_command_finish(&archive.command, result, &error);
}
