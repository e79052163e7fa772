// SPDX-License-Identifier: GPL-2.0-or-later
/* What reports say on standard error, for the formats that can carry it along with the samples. */
#pragma once

#include "pp/export/export.h"

/* Adds the losses, the notes, and what stacks and names lack. The texts are not yet escaped. */
int pp_list_remarks(const struct pp_export *export, struct op_list *remarks,
		    struct op_error *error);
