// SPDX-License-Identifier: GPL-2.0-or-later
/* The losses that OProfile notes in a session's stats/ folder. */
#pragma once

#include "libop/store/reader.h"

/* Adds them to the reader's losses and notes. -1 without memory. */
int op_legacy_read_stats(struct op_reader *reader, const char *session);
