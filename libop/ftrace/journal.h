// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Notes each change to tracefs before it is made, so that it can be undone even after kill -9.
 * A session has one journal, a file in /run/optrace or $OPTRACE_RUN_DIR. Whoever works on the
 * session holds a lock on that file.
 */
#pragma once

#include "libop/ftrace/fs.h"

/* The kinds of entry. Each entry also has a name and a text. */
enum op_journal_kind {
	OP_JOURNAL_BOOT = 'b',	   /* the ID of the boot that the rest belongs to */
	OP_JOURNAL_INSTANCE = 'i', /* it is about to be created */
	OP_JOURNAL_SHARED = 's',   /* the top level's buffers are about to be used */
	OP_JOURNAL_WAS = 'w',	   /* a file of the top level, and the text that restores it */
	OP_JOURNAL_LEFT = 'l',	   /* the value of that same file after the change */
};

#define OP_INSTANCE_PREFIX "optrace-"

struct op_journal {
	int folder, fd; /* the first is borrowed */
	char name[64];
};

/*
 * Opens the journals' folder and waits for its lock, which keeps other sessions from beginning.
 * Unless `create` is set, a missing folder fails with ENOENT.
 */
int op_journal_folder(bool create, struct op_error *error);
int op_journal_create(struct op_journal *journal, int folder, const char *name,
		      struct op_error *error);
/* Fails with ENOENT if there is none, and with EBUSY if a living process works on it. */
int op_journal_adopt(struct op_journal *journal, int folder, const char *name,
		     struct op_error *error);
int op_journal_note(struct op_journal *journal, enum op_journal_kind kind, const char *name,
		    const char *text, struct op_error *error);
/* Finds the buffers that the session traces into. Fails if they are gone, or another's by now. */
int op_journal_buffers(struct op_journal *journal, struct tracefs_instance **instance,
		       struct op_error *error);
/* Undoes the changes, last first, and then deletes the journal. After a failure that stays. */
int op_journal_undo(struct op_journal *journal, struct op_error *error);
/* Lets go of the journal, and leaves the session as it is. */
void op_journal_close(struct op_journal *journal);
