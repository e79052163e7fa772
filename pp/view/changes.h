// SPDX-License-Identifier: GPL-2.0-or-later
/* The views of two profiles. They sort the comparison's pairs. */
#pragma once

#include "pp/model/verdicts.h"
#include "pp/view/view.h"

/* OProfile's table of symbols, with the change of each share. */
void pp_print_differential(const struct pp_view *view, struct pp_comparison *comparison);
/* The absolute and relative change of the total and of each symbol, with its verdict. */
void pp_print_changes(const struct pp_view *view, struct pp_comparison *comparison);
/* Says through op_warn() what has failed the gate, or that nothing has. Returns whether it passes.
 */
bool pp_state_gate(const struct pp_comparison *comparison, const struct pp_gate *gate);
