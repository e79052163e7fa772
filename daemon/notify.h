// SPDX-License-Identifier: GPL-2.0-or-later
/* Speaks to a service manager as sd_notify(3) does, without a dependency on its library. */
#pragma once

/* Sends lines such as "READY=1" to $NOTIFY_SOCKET, if that is set. It never waits. */
void op_notify(const char *state);
