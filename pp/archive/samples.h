// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sessions of an archive. Segments are written afresh with only the selected samples, and
 * OProfile's files are copied if they hold any.
 */
#pragma once

#include "pp/archive/target.h"
#include "pp/model/profile.h"

/* Fails if the target has a session of one of the profile's names already. */
int pp_archive_check_sessions(const struct pp_target *target, const struct pp_profile *profile,
			      struct op_error *error);
/* The profile must have been loaded with its stacks. Afterwards it can only be freed. */
int pp_archive_sessions(struct pp_target *target, struct pp_profile *profile,
			const struct pp_request *request, struct op_error *error);
