// SPDX-License-Identifier: GPL-2.0-or-later
/* opgprof: the samples of one binary, as a file for gprof. */
#include <signal.h>
#include <string.h>

#include "pp/command.h"
#include "pp/export/output.h"
#include "pp/gprof/gmon.h"
#include "pp/model/code.h"
#include "pp/view/format.h"

struct opgprof {
	struct pp_command command;
	char *output_file;
};

static const struct poptOption options[] = {
	{ "output-filename", 'o', POPT_ARG_STRING, NULL, 'o', "write this, not gmon.out", "FILE" },
	{ "threshold", 't', POPT_ARG_STRING, NULL, 't', "leave out functions with a smaller share",
	  "PERCENT" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)pp_input_options, 0, "Common options:", NULL },
	POPT_TABLEEND
};

static int handle_option(void *context, int key, const char *value, struct op_error *error)
{
	struct opgprof *gprof = context;

	if (key == 'o')
		return pp_option_path(&gprof->output_file, "--output-filename", value, error);
	return pp_command_option(&gprof->command, key, value, error);
}

static bool is_own_image(const struct pp_row *image)
{
	op_vec_each(entry, &image->entries)
		if ((*entry)->image->name == (*entry)->application->name)
			return true;
	return false;
}

/* The only image, or else the only one that is not just another's library. */
static const struct pp_row *choose_image(const struct pp_rows *images, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };
	const struct pp_row *chosen = images->at;
	size_t programs = 0;
	char text[1024];

	op_vec_each(image, images) {
		if (is_own_image(image) && !programs++)
			chosen = image;
		op_list_add(&names, pp_row_entry(image)->image->name);
	}
	if (images->len == 1 || programs == 1)
		return chosen;
	op_list_sort(&names);
	if (names.len < images->len) {
		op_error_set(error, EINVAL,
			     "gprof takes one build, but the samples are in several of one path. "
			     "Choose one with session: or time:");
		return NULL;
	}
	op_error_set(
		error, EINVAL,
		"gprof takes one build of one binary, but the samples are in %s. Name one, as in "
		"opgprof ./program",
		op_list_join(&names, text, sizeof(text)));
	return NULL;
}

static int describe_binary(struct pp_gmon *gmon, const struct op_search *search,
			   struct op_error *error)
{
	const struct pp_image *image = pp_row_entry(gmon->image)->image;
	OP_GUARD(pp_code_close) struct pp_code code = { 0 };

	if (pp_code_open(&code, search, image))
		return op_fail_memory(error);
	if (!pp_code_is_open(&code) || image->stored->kind == OP_IMAGE_MODULE)
		return op_fail(
			error, ENOENT,
			"gprof needs the sampled build of a program, library or vmlinux file, "
			"and there is none for %s",
			image->name);
	if (pp_gmon_describe(gmon, op_binary_symbols(&code.binary)))
		return op_fail_memory(error);
	/* gprof would believe any build. */
	op_warn("Give gprof this file: %s", op_binary_symbols(&code.binary) == &code.binary.debug
						    ? code.binary.debug_path
						    : code.binary.path);
	return 0;
}

static void state_omissions(const struct pp_gmon *gmon)
{
	uint64_t total = gmon->profile->all.cells->count;

	if (gmon->samples < total)
		op_warn("note: %s are left out of the histogram. They fell outside %s, or in a "
			"function that gprof cannot name%s.",
			pp_format_portion(total - gmon->samples, total).text,
			pp_row_entry(gmon->image)->image->short_name,
			gmon->threshold > 0 ? " or that is under the threshold" : "");
}

static int run(struct opgprof *gprof, struct op_error *error)
{
	struct pp_request *request = &gprof->command.request;
	const struct pp_profile *profile = &gprof->command.profile;
	OP_GUARD(pp_rows_free) struct pp_rows images = { 0 };
	OP_GUARD(pp_gmon_free)
	struct pp_gmon gmon = { profile, .threshold = gprof->command.view.threshold };
	op_auto_buf struct op_buf bytes = { 0 };
	struct pp_output output;

	request->depth = PP_DEPTH_SYMBOLS;
	request->stacks = PP_STACKS_FUNCTIONS;
	request->takes_arcs = true;
	request->merge |= PP_MERGE_CPU | PP_MERGE_TID | PP_MERGE_TGID;
	if (pp_command_load(&gprof->command, error))
		return -1;
	if (profile->classes.len > 1)
		return op_fail(
			error, EINVAL,
			"gprof takes one event, but there are %zu. Choose one, as with event:%s",
			profile->classes.len, profile->classes.at->event->name);
	if (pp_row_split(profile, &profile->all, PP_BY_BUILD, &images))
		return op_fail_memory(error);
	pp_rows_sort(&images, PP_BY_BUILD, &(struct pp_order){ 0 });
	gmon.image = choose_image(&images, error);
	if (!gmon.image || describe_binary(&gmon, &request->search, error) ||
	    pp_gmon_encode(&gmon, &bytes, error) ||
	    pp_output_open(&output, gprof->output_file ?: "gmon.out", error))
		return -1;
	state_omissions(&gmon);
	fwrite(bytes.data, 1, bytes.len, output.out);
	return pp_output_close(&output, 0, error);
}

int main(int argc, char **argv)
{
	static const struct op_command_line line = {
		.name = "opgprof",
		.synopsis = "[OPTION...] [BINARY] [PROFILE-SPECIFICATION]",
		.options = options,
		.handle = handle_option,
	};
	struct opgprof gprof = { .command = { &line, .dir_notice = "samples directory." } };
	struct op_error error;
	int result = pp_command_parse(&gprof.command, argc, argv, &gprof, &error);

	signal(SIGXFSZ, SIG_IGN);
	if (!result && !gprof.command.answered)
		result = run(&gprof, &error);
	free(gprof.output_file);
	return pp_command_finish(&gprof.command, result, &error);
}
