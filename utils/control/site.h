// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A site: the session directory that a command is about, and the files that hold its settings.
 *
 * Those files are in the directory itself, except that the system directory's are in root's
 * ~/.oprofile. "daemonrc" is in force; "daemonrc_new" holds what was set while the daemon ran.
 */
#pragma once

#include "utils/control/daemonrc.h"

struct op_site {
	char path[PATH_MAX];	      /* of the session directory, absolute */
	char settings_path[PATH_MAX]; /* of the directory with its settings */
	int dir, settings_dir;	      /* -1 while they do not exist */
	int lock;
};

/* Opens what exists of the directory at `path`, or of the remembered one if `path` is "". */
int op_site_open(struct op_site *site, const char *path, struct op_error *error);
/* Waits for other opcontrol commands on this site. Does nothing if there is no such site yet. */
int op_site_lock(struct op_site *site, struct op_error *error);
/* Creates the directories, and takes the lock. */
int op_site_create(struct op_site *site, struct op_error *error);
void op_site_close(struct op_site *site);

/* Reads the settings that the next daemon will get. If it `warns`, it tells of doubtful lines. */
int op_site_load(const struct op_site *site, struct op_daemonrc *rc, bool warns,
		 struct op_error *error);
/* Whether there are settings that wait for a restart. */
bool op_site_has_pending(const struct op_site *site);

/* The rest needs the lock. */

/* Stores the settings; while a daemon is `running`, for its successor. */
int op_site_store(const struct op_site *site, const struct op_daemonrc *rc, bool running,
		  struct op_error *error);
/* Puts waiting settings in force, once no daemon runs. */
int op_site_promote(const struct op_site *site, struct op_error *error);

/* Makes `path` the directory of commands that name none. The caller must hold no lock. */
int op_site_remember(const char *path, struct op_error *error);
