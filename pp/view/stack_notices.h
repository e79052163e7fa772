// SPDX-License-Identifier: GPL-2.0-or-later
/* What a reader must know to judge stacks and wall-clock time. It all goes through op_warn(). */
#pragma once

#include "pp/model/profile.h"

#define PP_NO_STACKS                                                                               \
	"these samples have no call stacks. Record with operf -g, or after opcontrol "             \
	"--callgraph=N."

/* If there are stacks: the share that is whole, and each main cause of cuts with its remedy. */
void pp_state_ends(const struct pp_profile *profile);
/* For wall-clock samples, the share of each state. */
void pp_state_waiting(const struct pp_profile *profile);
