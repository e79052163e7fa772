// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes the records of perf's jitdump format. They carry no copy of the code, which the recorders
 * would only have to skip. Failures return -1 with errno.
 */
#pragma once

#include "libopagent/file.h"
#include "libopagent/opagent.h"

int agent_begin_dump(struct agent_file *file);
/* `time` is the monotonic clock's. An empty name takes away the one that was there. */
int agent_write_load(struct agent_file *file, uint64_t time, uint64_t address, uint64_t size,
		     const char *name);
int agent_write_lines(struct agent_file *file, uint64_t address, size_t count,
		      const struct debug_line_info *lines);
