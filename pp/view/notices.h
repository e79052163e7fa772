// SPDX-License-Identifier: GPL-2.0-or-later
/* What a reader must know to judge a report. It all goes through op_warn(). */
#pragma once

#include "pp/model/profile.h"

/* Whether every recording came through opimport, so that the options of operf are no remedy. */
bool pp_is_imported(const struct op_reader *reader);
/* The recorders' notes, and each cause of loss with its count, share and remedy. */
void pp_state_losses(const struct op_reader *reader);
/* Columns that the preamble does not tell apart. */
void pp_state_columns(const struct pp_profile *profile);
/* What was read, for --verbose. */
void pp_state_inputs(const struct pp_profile *profile);
