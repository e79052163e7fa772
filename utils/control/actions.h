// SPDX-License-Identifier: GPL-2.0-or-later
/* What opcontrol does, once its command line has been read. */
#pragma once

#include "daemon/settings.h"

enum op_action {
	OP_ACTION_SETUP,
	OP_ACTION_START_DAEMON,
	OP_ACTION_START,
	/* The rest take no settings. */
	OP_ACTION_INIT,
	OP_ACTION_STATUS,
	OP_ACTION_DUMP,
	OP_ACTION_STOP,
	OP_ACTION_SHUTDOWN,
	OP_ACTION_RESET,
	OP_ACTION_SAVE,
	OP_ACTION_DEINIT,
	OP_ACTIONS
};

struct op_order {
	enum op_action action;
	char session_dir[PATH_MAX];   /* absolute, or "" for the remembered one */
	char save_name[NAME_MAX + 2]; /* a name that was cut to fit is still too long */
	bool verbose;
	struct op_settings changes;
	unsigned changed; /* bit N is set if `changes` holds a value for op_setting N */
};

/* Checks a setting as typed, and adds it to the order. */
int op_order_change(struct op_order *order, enum op_setting setting, const char *value,
		    struct op_error *error);
int op_order_carry_out(const struct op_order *order, struct op_error *error);
