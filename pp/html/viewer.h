// SPDX-License-Identifier: GPL-2.0-or-later
/* A page that stands alone: a viewer of pp/web, around its blocks of data. */
#pragma once

#include "pp/export/embed.h"
#include "pp/html/block.h"

#define PP_COMMON_STYLE PP_WEB_FILE("common/theme.css") PP_WEB_FILE("common/base.css")
#define PP_COMMON_BASICS PP_WEB_FILE("common/basics.js") PP_WEB_FILE("common/blocks.js")
#define PP_COMMON_WIDGETS PP_WEB_FILE("common/controls.js") PP_WEB_FILE("common/list.js")
#define PP_COMMON_SCRIPT PP_COMMON_BASICS PP_COMMON_WIDGETS

struct pp_viewer {
	const char *style, *body, *script;
	const char *const *ids; /* of its blocks */
	size_t early;		/* how many of those come before the script; never all */
};

void pp_viewer_print(const struct pp_viewer *viewer, const struct pp_block *blocks, size_t count,
		     FILE *out);
