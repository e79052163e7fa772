// SPDX-License-Identifier: GPL-2.0-or-later
/* How large each CPU's buffer of samples should be, for any source. */
#pragma once

#include "daemon/source/source.h"

/* The smallest ring that holds so many bytes: a power of two of pages. */
size_t op_buffer_round_up(size_t bytes);
/* What a CPU can have without the machine's total growing large. */
size_t op_buffer_allowance(size_t cpus);
/* Whether only a few samples come between two of the recorder's regular looks. */
bool op_buffer_fills_slowly(const struct op_source_config *config);
/* In bytes: what was asked for, or else a second of the events that are not left out. */
size_t op_buffer_size(const struct op_source_config *config, size_t cpus);
/* How many bytes may gather in a buffer before the recorder is woken. */
size_t op_buffer_watermark(const struct op_source_config *config, size_t size);
