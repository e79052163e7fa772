// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Untrusted bytes as text in a structured format. What op_print_escaped() would turn into \xNN
 * becomes that here too, before the format's own escapes, so the result is always valid UTF-8.
 */
#pragma once

#include <stdio.h>

/* These print the quotes too. */
void pp_quote_json(FILE *out, const char *text, size_t size);
/* An apostrophe goes before what a spreadsheet would take for a formula. */
void pp_quote_csv(FILE *out, const char *text, size_t size);
/* For XML or HTML, in an attribute or between tags. */
void pp_escape_markup(FILE *out, const char *text);
