// SPDX-License-Identifier: GPL-2.0-or-later
/* What a reader must know to judge a report. It all goes through op_warn(). */
#pragma once

#include "pp/model/profile.h"

/* The recorders' notes, and each cause of loss with its count, share and remedy. */
void pp_state_losses(const struct op_reader *reader);
/* The images whose files gave no names, and columns that the preamble does not tell apart. */
int pp_state_gaps(const struct pp_profile *profile, struct op_error *error);
/* What was read, for --verbose. */
void pp_state_inputs(const struct pp_profile *profile);
