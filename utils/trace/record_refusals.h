// SPDX-License-Identifier: GPL-2.0-or-later
/* The options of trace-cmd that optrace does not have, and what to do in their place. */
#pragma once

#include "libop/base/cli.h"

/* They are hidden from the help. Their keys begin at RECORD_FIRST_REFUSAL. */
extern const struct poptOption record_refused_options[];

enum {
	RECORD_FIRST_REFUSAL = 512
};

/* Always fails. */
int record_refuse(int key, struct op_error *error);
