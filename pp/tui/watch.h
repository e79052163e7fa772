// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells, without reading them, whether sessions are being recorded and whether they have changed.
 */
#pragma once

#include "pp/model/profile.h"

struct tui_watch {
	bool recording;
	uint64_t fingerprint;
};

/* It mutes op_warn() for a moment, so no job may be running. */
struct tui_watch tui_watch(const struct pp_request *request);

static inline bool tui_watch_differs(struct tui_watch a, struct tui_watch b)
{
	return a.recording != b.recording || a.fingerprint != b.fingerprint;
}
