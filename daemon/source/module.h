// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The source that takes its samples from oprofile.ko. It serves the whole machine only. The records
 * of processes and mappings, and any events that the module does not take, come from a perf_event
 * source within it.
 */
#pragma once

#include "daemon/source/source.h"

/*
 * Opens the device and checks its version; the module stays loaded while the descriptor is open.
 * Fails with ENOENT if it is not loaded. The message is a clause that can follow "because".
 */
int op_module_open(uint32_t *features, struct op_error *error);
/* Whether a module with these features samples the event itself. */
bool op_module_takes(const struct op_event_spec *spec, uint32_t features);

op_source_open_fn op_module_source_open;
