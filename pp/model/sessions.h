// SPDX-License-Identifier: GPL-2.0-or-later
/* A session directory, from the report's side. */
#pragma once

#include "libop/legacy/session.h"
#include "pp/model/window.h"

#define PP_CLOSED_SEGMENTS                                                                         \
	"What was recorded before that was set stays closed: put it aside with opcontrol "         \
	"--save=NAME."

/*
 * The directory to use when none is given: ./oprofile_data if there is one, or else `system_dir`.
 * It is absolute, and the caller frees it. NULL without memory.
 */
char *pp_default_session_dir(const char *system_dir);
/* Whether the current session of `dir` was written to after that of `other`. */
bool pp_session_is_newer(const char *dir, const char *other);

/* Adds the directories of kept binaries that belong to those sessions. -1 without memory. */
int pp_sessions_list_kept(struct op_list *kept, const char *dir, const struct pp_spec *spec);
/* Adds the real path of each session that the specification names, once. */
int pp_sessions_choose(const char *dir, const struct pp_spec *spec, struct op_list *chosen,
		       struct op_error *error);
/* Reads one of them: its segments, and any sample files of OProfile's. */
int pp_session_read(struct op_reader *reader, struct pp_window *window,
		    const struct op_legacy_hooks *hooks, const char *path, struct op_error *error);
/* Fails unless the reader has found a sample in those sessions. */
int pp_sessions_check(const struct op_reader *reader, const char *dir, const struct op_list *chosen,
		      struct op_error *error);
