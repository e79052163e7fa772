// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string.h>

#include "pp/view/quote.h"

/* Before the item of that index. */
static inline void pp_json_comma(FILE *out, size_t index)
{
	if (index)
		fputc(',', out);
}

static inline void pp_json_text(FILE *out, const char *text)
{
	pp_quote_json(out, text, strlen(text));
}
