// SPDX-License-Identifier: GPL-2.0-or-later
/* Lets a child of root read what root can, and takes away its other rights. */
#pragma once

enum op_confinement {
	OP_CONFINED,
	OP_UNCONFINED,	  /* the system does not allow it, and the process is still root */
	OP_HALF_CONFINED, /* it is no longer root, and may be unable to read */
};

/* For the time between fork() and exec(). The process becomes the user nobody, without a network.
 */
enum op_confinement op_confine_to_reading(void);
