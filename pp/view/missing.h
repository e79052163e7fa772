// SPDX-License-Identifier: GPL-2.0-or-later
/* Says which images lack names or lines, for what share of the samples, and what would help. */
#pragma once

#include "pp/model/profile.h"

int pp_state_missing(const struct pp_profile *profile, const struct op_search *search,
		     struct op_error *error);
