// SPDX-License-Identifier: GPL-2.0-or-later
/* The verbs of optrace. argv[0] is the verb. One that succeeds may set the exit status. */
#pragma once

#include "libop/base/error.h"

int optrace_record(int argc, char **argv, int *status, struct op_error *error);
int optrace_start(int argc, char **argv, int *status, struct op_error *error);
int optrace_stop(int argc, char **argv, int *status, struct op_error *error);
int optrace_extract(int argc, char **argv, int *status, struct op_error *error);
int optrace_reset(int argc, char **argv, int *status, struct op_error *error);
int optrace_list(int argc, char **argv, int *status, struct op_error *error);
int optrace_report(int argc, char **argv, int *status, struct op_error *error);
int optrace_listen(int argc, char **argv, int *status, struct op_error *error);
