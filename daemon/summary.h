// SPDX-License-Identifier: GPL-2.0-or-later
/* What operf tells a user at a terminal in the end: the top functions, and what to type next. */
#pragma once

#include "daemon/operf_options.h"

/*
 * Prints on standard error. `dir` is the session directory's real path. A signal other than SIGCHLD
 * on the signalfd skips the functions. Whatever goes wrong, it only prints less.
 */
void operf_summarize(const struct operf_options *options, const char *dir, int signals);
