// SPDX-License-Identifier: GPL-2.0-or-later
/* Which image of an old profile has become which of a new one, although it may have been renamed.
 */
#pragma once

#include "pp/model/rows.h"

struct pp_counterpart {
	bool in_old, in_new, taken;
	uint32_t becomes;
};

/* A zeroed one is empty. */
struct pp_counterparts {
	struct op_pool paths;
	OP_VEC(struct pp_counterpart) known; /* by the ID of a path, less 1 */
};

/* The rows are by application and symbol, the heaviest first. -1 without memory. */
int pp_counterparts_find(struct pp_counterparts *images, const struct pp_rows *old,
			 const struct pp_rows *new);
/* A number that an image of those rows shares with its counterpart alone. */
uint32_t pp_counterpart(const struct pp_counterparts *images, const struct pp_image *image,
			bool old);
void pp_counterparts_free(struct pp_counterparts *images);
