// SPDX-License-Identifier: GPL-2.0-or-later
/* The verbs of opcalls. argv[0] is the verb. On success each may set the exit status. */
#pragma once

#include "libop/base/error.h"

int opcalls_record(int argc, char **argv, int *status, struct op_error *error);
int opcalls_live(int argc, char **argv, int *status, struct op_error *error);
int opcalls_snapshot(int argc, char **argv, int *status, struct op_error *error);

int opcalls_replay(int argc, char **argv, int *status, struct op_error *error);
int opcalls_report(int argc, char **argv, int *status, struct op_error *error);
int opcalls_graph(int argc, char **argv, int *status, struct op_error *error);
int opcalls_export(int argc, char **argv, int *status, struct op_error *error);
int opcalls_dump(int argc, char **argv, int *status, struct op_error *error);
int opcalls_info(int argc, char **argv, int *status, struct op_error *error);
