// SPDX-License-Identifier: GPL-2.0-or-later
/* What is being counted in: its name, and whether it still runs. */
#pragma once

#include "libop/base/buf.h"
#include "utils/count/options.h"

void count_target_describe(const struct count_options *options, struct op_buf *out);
/* Whether all of the listed processes or threads have ended. False if none are listed. */
bool count_target_has_ended(const struct count_options *options);
