/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives the vDSO, which has no file, an identity and a kept copy. */
#pragma once

#include "libop/attribute/space.h"
#include "libop/keep/keeper.h"

/* Sets region->identity, to "" if the image is out of reach. -1 without memory. */
int op_vdso_keep(struct op_keeper *keeper, struct op_region *region, uint32_t pid);
/* The image of this process's own vDSO, as a file; -1 if it has none. */
int op_vdso_open_own(void);
/* The image of a 64-bit process's vDSO, as a file; otherwise -1. */
int op_vdso_open(const struct op_region *region);
