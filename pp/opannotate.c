// SPDX-License-Identifier: GPL-2.0-or-later
/* opannotate: the samples beside the source lines or instructions that they fell on. */
#include "pp/command.h"
#include "pp/view/assembly.h"
#include "pp/view/source.h"
#include "pp/view/stack_notices.h"

struct opannotate {
	struct pp_command command;
	struct pp_annotation annotation;
};

enum {
	INCLUDE_FILE = 512,
	EXCLUDE_FILE,
	OBJDUMP_PARAMS,
	INCLUSIVE,
	CONTEXT,
	JSON,
};

static const struct poptOption options[] = {
	{ "source", 's', POPT_ARG_NONE, NULL, 's', "annotate source files", NULL },
	{ "assembly", 'a', POPT_ARG_NONE, NULL, 'a',
	  "annotate instructions; with -s, among their lines", NULL },
	{ "inclusive", 0, POPT_ARG_NONE, NULL, INCLUSIVE,
	  "add a column that charges callees to their calling line", NULL },
	{ "context", 0, POPT_ARG_STRING, NULL, CONTEXT,
	  "show only this many lines around those with samples", "N" },
	{ "json", 0, POPT_ARG_NONE, NULL, JSON, "write JSON instead of text", NULL },
	{ "objdump-params", 0, POPT_ARG_STRING, NULL, OBJDUMP_PARAMS,
	  "objdump's options for -a, such as \"-M intel\"", "OPTIONS" },
	{ "output-dir", 'o', POPT_ARG_STRING, NULL, 'o', "write one file per source below here",
	  "DIR" },
	{ "search-dirs", 'd', POPT_ARG_STRING, NULL, 'd', "look here for sources", "DIRS" },
	{ "base-dirs", 'b', POPT_ARG_STRING, NULL, 'b',
	  "strip these from recorded paths first; needs -d", "DIRS" },
	{ "include-file", 0, POPT_ARG_STRING, NULL, INCLUDE_FILE, "show only these sources",
	  "GLOBS" },
	{ "exclude-file", 0, POPT_ARG_STRING, NULL, EXCLUDE_FILE, "leave out these sources",
	  "GLOBS" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_share_options, 0, NULL, NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_common_options, 0, "Common options:", NULL },
	POPT_TABLEEND
};

static int handle_option(void *context, int key, const char *value, struct op_error *error)
{
	struct opannotate *annotate = context;
	struct pp_annotation *annotation = &annotate->annotation;
	struct pp_source_search *sources = &annotation->sources;

	switch (key) {
	case 's':
		annotation->source = true;
		return 0;
	case 'a':
		annotation->assembly = true;
		return 0;
	case INCLUSIVE:
		annotation->inclusive = true;
		return 0;
	case CONTEXT:
		return op_cli_number("--context", value, 0, UINT32_MAX, &annotation->context,
				     error);
	case JSON:
		annotate->command.sheet.format = PP_SHEET_JSON;
		return 0;
	case OBJDUMP_PARAMS:
		return pp_objdump_add(&annotation->objdump, value, error);
	case 'o':
		return pp_option_path(&annotation->output_dir, "--output-dir", value, error);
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

static int check_options(const struct pp_annotation *annotation, struct op_error *error)
{
	const struct pp_source_search *sources = &annotation->sources;
	const struct {
		bool given;
		const char *name;
	} need_files[] = {
		{ annotation->output_dir != NULL, "--output-dir" },
		{ sources->include.len > 0, "--include-file" },
		{ sources->exclude.len > 0, "--exclude-file" },
	};

	if (!annotation->source && !annotation->assembly)
		return op_fail(error, EINVAL, "you must specify at least --source or --assembly");
	for (size_t i = 0; i < OP_COUNT(need_files); i++)
		if (need_files[i].given && annotation->assembly)
			return op_fail(error, EINVAL, "%s is meaningless with --assembly",
				       need_files[i].name);
	if (annotation->objdump.words.len && !annotation->assembly)
		return op_fail(error, EINVAL, "--objdump-params is meaningless without --assembly");
	if (sources->base_dirs.len && !sources->dirs.len)
		return op_fail(error, EINVAL, "--base-dirs is meaningless without --search-dirs");
	return 0;
}

static int run(struct opannotate *annotate, struct op_error *error)
{
	struct pp_command *command = &annotate->command;
	struct pp_annotation *annotation = &annotate->annotation;

	if (check_options(annotation, error) || pp_objdump_parse(&annotation->objdump, error))
		return -1;
	if (command->sheet.format && annotation->output_dir)
		return op_fail(error, EINVAL, "--json cannot be combined with --output-dir");
	/* A listing of instructions looks up the lines of just those that it shows. */
	command->request.depth = annotation->assembly	 ? PP_DEPTH_SYMBOLS
				 : annotation->inclusive ? PP_DEPTH_INLINES
							 : PP_DEPTH_LINES;
	command->request.needs_code = true;
	if (annotation->inclusive)
		command->request.stacks = PP_STACKS_ADDRESSES;
	if (pp_command_load(command, error))
		return -1;
	if (annotation->inclusive && !command->profile.ends.stacks)
		op_warn("note: " PP_NO_STACKS);
	annotation->sources.root = command->request.search.root;
	pp_command_begin_sheet(command, annotation->assembly ? "assembly" : "source",
			       PP_SHEET_TEXT);
	if (annotation->assembly)
		return pp_print_assembly(&command->view, &command->request, annotation, error);
	return pp_print_sources(&command->view, annotation, error);
}

int main(int argc, char **argv)
{
	static const struct op_command_line line = {
		.name = "opannotate",
		.synopsis = "--source|--assembly [OPTION...] [PROFILE-SPECIFICATION]",
		.options = options,
		.handle = handle_option,
	};
	struct opannotate annotate = {
		.command = { &line, .dir_notice = "session-dir", .merges_libraries = true },
		.annotation = { .command_line = argv, .context = PP_WHOLE_CONTEXT },
	};
	struct op_error error;
	int result = pp_command_parse(&annotate.command, argc, argv, &annotate, &error);

	if (!result && !annotate.command.answered)
		result = run(&annotate, &error);
	pp_annotation_free(&annotate.annotation);
	return pp_command_finish(&annotate.command, result, &error);
}
