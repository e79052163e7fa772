// SPDX-License-Identifier: GPL-2.0-or-later
/* The OLD and NEW of --diff. */
#pragma once

#include "pp/command.h"

/*
 * Makes one side's specification from the command's terms. The first two that name a recording are
 * OLD and NEW, by default the previous session and the current one; the rest apply to both.
 */
int pp_select_diff_operands(struct pp_command *command, bool old, struct op_error *error);
