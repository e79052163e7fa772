// SPDX-License-Identifier: GPL-2.0-or-later
/* opannotate: the samples beside the source lines that they fell on. */
#include "pp/command.h"
#include "pp/view/source.h"

struct opannotate {
	struct pp_command command;
	struct pp_annotation annotation;
	bool source;
};

enum {
	INCLUDE_FILE = 512,
	EXCLUDE_FILE,
};

static const struct poptOption options[] = {
	{ "source", 's', POPT_ARG_NONE, NULL, 's', "annotate source files", NULL },
	{ "output-dir", 'o', POPT_ARG_STRING, NULL, 'o', "write one file per source below here",
	  "DIR" },
	{ "search-dirs", 'd', POPT_ARG_STRING, NULL, 'd', "look here for sources", "DIRS" },
	{ "base-dirs", 'b', POPT_ARG_STRING, NULL, 'b',
	  "strip these from recorded paths first; needs -d", "DIRS" },
	{ "include-file", 0, POPT_ARG_STRING, NULL, INCLUDE_FILE, "show only these sources",
	  "GLOBS" },
	{ "exclude-file", 0, POPT_ARG_STRING, NULL, EXCLUDE_FILE, "leave out these sources",
	  "GLOBS" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_common_options, 0, "Common options:", NULL },
	POPT_TABLEEND
};

static int handle_option(void *context, int key, const char *value, struct op_error *error)
{
	struct opannotate *annotate = context;
	struct pp_source_search *sources = &annotate->annotation.sources;

	switch (key) {
	case 's':
		annotate->source = true;
		return 0;
	case 'o':
		return pp_option_path(&annotate->annotation.output_dir, "--output-dir", value,
				      error);
	case 'd':
		return pp_option_list(&sources->dirs, value, error);
	case 'b':
		return pp_option_list(&sources->base_dirs, value, error);
	case INCLUDE_FILE:
		return pp_option_list(&sources->include, value, error);
	case EXCLUDE_FILE:
		return pp_option_list(&sources->exclude, value, error);
	default:
		return pp_command_option(&annotate->command, key, value, error);
	}
}

static int run(struct opannotate *annotate, struct op_error *error)
{
	struct pp_command *command = &annotate->command;
	struct pp_source_search *sources = &annotate->annotation.sources;

	if (!annotate->source)
		return op_fail(error, EINVAL, "you must specify --source");
	if (sources->base_dirs.len && !sources->dirs.len)
		return op_fail(error, EINVAL, "--base-dirs is meaningless without --search-dirs");
	sources->root = command->request.search.root;
	command->request.depth = PP_DEPTH_LINES;
	if (pp_command_load(command, error))
		return -1;
	return pp_print_sources(&command->view, &annotate->annotation, error);
}

int main(int argc, char **argv)
{
	static const struct op_command_line line = {
		.name = "opannotate",
		.synopsis = "--source [OPTION...] [PROFILE-SPECIFICATION]",
		.options = options,
		.handle = handle_option,
	};
	struct opannotate annotate = {
		.command = { &line, .dir_notice = "session-dir", .merges_libraries = true },
		.annotation.command_line = argv,
	};
	struct op_error error;
	int result = pp_command_parse(&annotate.command, argc, argv, &annotate, &error);

	if (!result && !annotate.command.answered)
		result = run(&annotate, &error);
	free(annotate.annotation.output_dir);
	pp_source_search_free(&annotate.annotation.sources);
	return pp_command_finish(&annotate.command, result, &error);
}
