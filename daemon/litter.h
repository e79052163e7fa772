// SPDX-License-Identifier: GPL-2.0-or-later
/* Removes what killed commands have left half made. Failures are ignored. */
#pragma once

#include "libop/store/session.h"

/* The temporary files of op_replace_file() for this name. The caller must be its only writer. */
void op_litter_clear_drafts(int dir, const char *name);
/* The current session's segments that never got their name, or any data. It needs the lock. */
void op_litter_clear_segments(const struct op_session_dir *dir);
