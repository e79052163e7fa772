// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives each entry its application, and drops the entries that a request does not ask for. */
#pragma once

#include "pp/model/profile.h"

/* Fails with PP_NO_MATCH, and says what the data does hold, if none is left. */
int pp_select(struct pp_profile *profile, const struct pp_request *request, struct op_error *error);
