// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives each entry its application, and drops the entries that a request does not ask for. */
#pragma once

#include "pp/model/profile.h"

/* Fails with PP_NO_MATCH, and says what the data does hold, if none is left. */
int pp_select(struct pp_profile *profile, const struct pp_request *request, struct op_error *error);
/* What an image sits under in a process with that program, which may be 0. */
const struct pp_image *pp_application_of(const struct pp_profile *profile,
					 const struct pp_image *image, uint32_t program);
