// SPDX-License-Identifier: GPL-2.0-or-later
/* What the report commands share: their common options, and the steps around a view. */
#pragma once

#include "libop/base/cli.h"
#include "pp/view/sheet.h"
#include "pp/view/view.h"

/* For POPT_ARG_INCLUDE_TABLE. Their keys are their letters, or numbers from 256 to 511. */
extern const struct poptOption pp_input_options[];
extern const struct poptOption pp_common_options[]; /* those, and the ones about symbols */
extern const struct poptOption pp_share_options[];  /* for commands that print percentages */

struct pp_command {
	const struct op_command_line *line;
	const char *dir_notice; /* how the line that names the default directory ends */
	bool merges_libraries;	/* always, so that --merge=lib makes no sense */
	bool compares;		/* its caller makes the specification from `terms` */
	const char *side;	/* goes before its notices, or NULL */

	struct pp_request request;
	struct pp_profile profile;
	struct pp_view view;
	struct pp_sheet sheet;
	struct op_list terms, merged; /* as they were given */
	struct op_list notices;
	bool verbose;
	bool dir_stated; /* the default directory has been named */
	bool answered;	 /* by --help or the like; there is nothing more to do */
};

/* Handles an option of those tables. */
int pp_command_option(struct pp_command *command, int key, const char *value,
		      struct op_error *error);
/* Helpers for options: one that holds a path, and one that adds to a comma list. */
int pp_option_path(char **path, const char *option, const char *value, struct op_error *error);
int pp_option_list(struct op_list *list, const char *value, struct op_error *error);
/* It may end in a percent sign. */
int pp_option_percent(double *percent, const char *option, const char *value, double max,
		      struct op_error *error);

/* Parses the options, with `context` for the command's handler, and the specification. */
int pp_command_parse(struct pp_command *command, int argc, char **argv, void *context,
		     struct op_error *error);
int pp_command_select(struct pp_command *command, const struct op_list *terms,
		      struct op_error *error);
/* Loads the profile, and says on standard error what it lacks. */
int pp_command_load(struct pp_command *command, struct op_error *error);
/* Its two halves, for a command that loads many times. The second speaks through op_warn(). */
int pp_command_prepare(struct pp_command *command, struct op_error *error);
int pp_load_and_state(struct pp_profile *profile, struct pp_request *request,
		      struct op_error *error);
/* Loads the sides of a comparison. The notices of both go to `new`. */
int pp_command_load_both(struct pp_command *old, struct pp_command *new, struct op_error *error);
/* If a sheet was asked for, the view's rows go there from now on. */
void pp_command_begin_sheet(struct pp_command *command, const char *view, unsigned extras);
void pp_command_free(struct pp_command *command);
/* Closes the view's stream, frees the command and reports any failure. Returns the exit status. */
int pp_command_finish(struct pp_command *command, int result, struct op_error *error);
