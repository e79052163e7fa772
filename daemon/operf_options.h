// SPDX-License-Identifier: GPL-2.0-or-later
/* operf's command line. */
#pragma once

#include "daemon/backend.h"
#include "daemon/recorder.h"

struct operf_options {
	struct op_recorder_config recorder; /* its events are not yet resolved */
	struct op_list command;
	char session_dir[PATH_MAX], vmlinux[PATH_MAX], cgroup[PATH_MAX], group[256];
	uint64_t hz, depth;
	enum op_backend backend;
	bool append, verbose, system_wide, stacks;
	bool finished; /* help or the version has been printed */
};

int operf_options_parse(struct operf_options *options, int argc, char **argv,
			struct op_error *error);
