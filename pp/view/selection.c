// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/selection.h"

void pp_describe_selection(struct op_buf *text, const struct pp_request *request,
			   const struct op_list *terms)
{
	const struct {
		const char *prefix;
		const struct op_list *values;
	} parts[] = { { "", terms },
		      { "-i ", &request->include_symbols },
		      { "-e ", &request->exclude_symbols } };
	size_t start = text->len;

	op_buf_printf(text, "%s", request->exclude_dependent ? "-x" : "");
	for (size_t i = 0; i < OP_COUNT(parts); i++)
		op_vec_each(value, parts[i].values)
			op_buf_printf(text, "%s%s%s", text->len > start ? " " : "", parts[i].prefix,
				      *value);
}
