// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the one axis along which a report shows samples side by side. */
#pragma once

#include "pp/model/profile.h"

/* Sets the profile's axis and classes, and each entry's class. `merge` is a sum of pp_merge. */
int pp_classify(struct pp_profile *profile, const struct pp_request *request,
		struct op_error *error);
