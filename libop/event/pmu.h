// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The PMUs that sysfs describes. Private to libop/event. The variable OPRISM_PMU_DIR replaces
 * /sys/bus/event_source/devices.
 */
#pragma once

#include "libop/event/event.h"

/* These last as long as the process. */
struct op_pmu {
	char *name, *path;
	uint32_t perf_type;
	bool is_core;
	struct op_cpus cpus; /* where it must be opened; empty for anywhere */
	struct op_pmu *next;
};

/* More than one on a hybrid CPU, and none without counters. */
struct op_core_pmus {
	const struct op_pmu *at[OP_MAX_CORE_TYPES];
	size_t len;
};

const char *op_pmu_dir(void);
/* NULL if there is none of that name. */
const struct op_pmu *op_pmu_find(const char *name);
struct op_core_pmus op_pmu_cores(void);
/* The first line of the file FOLDER/NAME of a PMU. */
int op_pmu_read(const struct op_pmu *pmu, const char *folder, const char *name, char *line,
		size_t size);
/* Adds the names in one of a PMU's folders, without those of the files that annotate aliases. */
void op_pmu_list(const struct op_pmu *pmu, const char *folder, struct op_list *names);

/* A code without a configuration, bound to the PMU's CPUs if that excludes any. */
struct op_event_code op_pmu_code(const struct op_pmu *pmu);
/* Puts a value in the bits that the PMU's format gives to a term. ENOENT if there is no such. */
int op_pmu_set_term(const struct op_pmu *pmu, const char *term, uint64_t value,
		    struct op_event_code *code, struct op_error *error);
/* Applies a comma list of "TERM=VALUE", "TERM" and aliases. ENOENT for an unknown word. */
int op_pmu_apply(const struct op_pmu *pmu, const char *terms, struct op_event_code *code,
		 struct op_error *error);
