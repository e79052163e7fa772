// SPDX-License-Identifier: GPL-2.0-or-later
/* The text of an event, as its format or libtraceevent's plugin for it has it. */
#pragma once

#include "libop/trace/record.h"

struct op_trace_printer;

/* NULL without memory. It holds the signals of guard.h until it is freed. */
struct op_trace_printer *op_trace_printer_new(struct op_trace_file *file, bool use_plugins);
void op_trace_printer_free(struct op_trace_printer *printer);

/*
 * Appends the text, which is untrusted. If the format is of no use, it lists the fields instead.
 * Returns whether the format has line breaks of its own.
 */
bool op_trace_print(struct op_trace_printer *printer, const struct op_trace_record *record,
		    struct op_buf *out);
