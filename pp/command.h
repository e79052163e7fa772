// SPDX-License-Identifier: GPL-2.0-or-later
/* What the report commands share: their common options, and the steps around a view. */
#pragma once

#include "libop/base/cli.h"
#include "pp/view/view.h"

/* For POPT_ARG_INCLUDE_TABLE. Their keys are their letters, or numbers from 256 to 511. */
extern const struct poptOption pp_common_options[];
extern const struct poptOption pp_share_options[]; /* for commands that print percentages */

struct pp_command {
	const struct op_command_line *line;
	const char *dir_notice; /* how the line that names the default directory ends */
	bool merges_libraries;	/* always, so that --merge=lib makes no sense */

	struct pp_request request;
	struct pp_profile profile;
	struct pp_view view;
	bool verbose;
	bool answered; /* by --help or the like; there is nothing more to do */
};

/* Handles an option of those tables. */
int pp_command_option(struct pp_command *command, int key, const char *value,
		      struct op_error *error);
/* Helpers for options: one that holds a path, and one that adds to a comma list. */
int pp_option_path(char **path, const char *option, const char *value, struct op_error *error);
int pp_option_list(struct op_list *list, const char *value, struct op_error *error);

/* Parses the options, with `context` for the command's handler, and the specification. */
int pp_command_parse(struct pp_command *command, int argc, char **argv, void *context,
		     struct op_error *error);
/* Loads the profile, and says on standard error what it lacks. */
int pp_command_load(struct pp_command *command, struct op_error *error);
/* Closes the view's stream, frees the command and reports any failure. Returns the exit status. */
int pp_command_finish(struct pp_command *command, int result, struct op_error *error);
