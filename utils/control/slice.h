// SPDX-License-Identifier: GPL-2.0-or-later
/* --dump for a user who may not command the daemon. */
#pragma once

#include "utils/control/site.h"

/*
 * Waits until the daemon has, by itself, written what it sampled up to now. Fails if there is no
 * daemon, if this user cannot read the data, or after a few slices' time.
 */
int op_await_slice(const struct op_site *site, struct op_error *error);
