// SPDX-License-Identifier: GPL-2.0-or-later
/* The options of objdump that --objdump-params takes, although no objdump is run. */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/text.h"

struct pp_objdump {
	struct op_list words;

	const char *options; /* of the disassembler, or NULL */
	bool raw_bytes, line_numbers, source;
	struct op_buf text; /* holds the options */
};

/* Adds words, which blanks or commas separate. */
int pp_objdump_add(struct pp_objdump *objdump, const char *text, struct op_error *error);
/* Sets the other members from the words. */
int pp_objdump_parse(struct pp_objdump *objdump, struct op_error *error);
void pp_objdump_free(struct pp_objdump *objdump);
