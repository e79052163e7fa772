// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives each entry its symbol, address and line. One image is open at a time. */
#pragma once

#include "pp/model/profile.h"

/* An image whose file cannot be used is no error: its state tells why. */
int pp_symbolize(struct pp_profile *profile, const struct pp_request *request,
		 struct op_error *error);
