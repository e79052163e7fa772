// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides which of the selected stacks are whole, and counts the others by cause and image. */
#pragma once

#include "pp/model/profile.h"

/* Fills profile->ends, and `whole` in each trace. Returns -1 without memory. */
int pp_ends_judge(struct pp_profile *profile, const struct pp_request *request);
