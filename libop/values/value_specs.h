// SPDX-License-Identifier: GPL-2.0-or-later
/* The values that -A or -R names by hand, as in "open@arg1/s,arg2/x32". */
#pragma once

#include "libop/calls/pattern.h"
#include "libop/values/value_list.h"

struct op_value_spec {
	size_t pattern; /* its index */
	struct op_scalar scalar;
	struct op_place place;
	bool is_automatic; /* the pattern stands alone */
};

/* A zeroed one is empty. */
struct op_value_specs {
	struct op_patterns patterns;
	OP_VEC(struct op_value_spec) specs;
	bool are_results;
};

enum op_wanted {
	OP_WANTED_NOT,
	OP_WANTED_AUTOMATIC,
	OP_WANTED_BY_HAND,
};

/* After a failure, nothing of `text` applies. */
int op_value_specs_add(struct op_value_specs *specs, const char *text, bool result,
		       struct op_error *error);
/* Fills the list only for OP_WANTED_BY_HAND. */
enum op_wanted op_value_specs_apply(struct op_value_specs *specs, const char *mangled,
				    const char *short_name, struct op_value_list *list);
void op_value_specs_free(struct op_value_specs *specs);
