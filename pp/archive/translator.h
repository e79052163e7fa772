// SPDX-License-Identifier: GPL-2.0-or-later
/* Carries definitions from one catalog into another, as they are needed. */
#pragma once

#include "libop/store/sample.h"

/* Zero it, and set the first two members. */
struct pp_translator {
	const struct op_catalog *from;
	struct op_catalog *to;
	struct op_id_map ids;
	OP_VEC(uint32_t) path;
	bool failed; /* for want of memory; the IDs are then worthless */
};

/* All of them, as their order is that of a report's columns. */
void pp_translate_events(struct pp_translator *translator);
struct op_place pp_translate_place(struct pp_translator *translator, struct op_place place);
/* All generated code, with its processes. */
void pp_translate_code(struct pp_translator *translator);
/* Adds the notes, and the names of the images and processes that have been carried over. */
void pp_translate_names(struct pp_translator *translator);
/* Leaves it zeroed. */
void pp_translator_free(struct pp_translator *translator);
