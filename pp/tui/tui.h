// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * opreport --tui. One thread draws and takes keys; another reads, one job at a time.
 *
 *   watch.c -> loader.c -> snapshot.c, listing.c -> tables.c, code.c, pages.c -> draw.c
 *   terminal.c -> keys.c -> browser.c
 */
#pragma once

#include "pp/report_options.h"

/*
 * Returns when the user quits. It does not wait for a slow job, but sets *abandoned: the report is
 * then still in use, and the process must end through _exit().
 */
int pp_tui_run(struct pp_report *report, bool *abandoned, struct op_error *error);
