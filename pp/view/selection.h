// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "pp/model/profile.h"

/* Adds the terms and options that chose the samples, for a view that outlives its command line. */
void pp_describe_selection(struct op_buf *text, const struct pp_request *request,
			   const struct op_list *terms);
