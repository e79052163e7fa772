// SPDX-License-Identifier: GPL-2.0-or-later
/* What OProfile's reports call the x86 and Arm processors, which its files know by number. */
#pragma once

#include <stdint.h>

enum {
	OP_LEGACY_TIMER_CPU = 4
};

struct op_legacy_cpu {
	const char *model;
	const char *type; /* "FAMILY/PROCESSOR", for XML */
	uint8_t old_number, number;
};

/* These return NULL for one that is not known. */
const struct op_legacy_cpu *op_legacy_cpu(uint32_t file_version, uint32_t number);
const struct op_legacy_cpu *op_legacy_cpu_named(const char *model);
/* Only a processor's default event has one; others get "". `cpu` may be NULL. */
const char *op_legacy_event_description(const struct op_legacy_cpu *cpu, const char *event);
