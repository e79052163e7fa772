// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/legacy/cpus.h"

#include <string.h>

#include "libop/base/text.h"
#include "libop/legacy/file.h"

#define INTEL(name) "Intel " name " microarchitecture"

enum {
	ABSENT = UINT8_MAX
};

/* With their numbers before OProfile 1.0, and since. */
static const struct op_legacy_cpu cpus[] = {
	{ "CPU with timer interrupt", "timer", OP_LEGACY_TIMER_CPU, OP_LEGACY_TIMER_CPU },

	{ "AMD64 processors", "x86-64/hammer", 10, 6 },
	{ "AMD64 family10", "x86-64/family10", 44, 35 },
	{ "AMD64 family11h", "x86-64/family11h", 53, 42 },
	{ "AMD64 family12h", "x86-64/family12h", 63, 51 },
	{ "AMD64 family14h", "x86-64/family14h", 64, 52 },
	{ "AMD64 family15h", "x86-64/family15h", 65, 53 },
	{ "AMD64 generic", "x86-64/generic", 81, 69 },

	{ "P4 / Xeon", "i386/p4", 6, 5 },
	{ "P4 / Xeon with 2 hyper-threads", "i386/p4-ht", 11, 7 },
	{ "Core 2", "i386/core_2", 40, 32 },
	{ "Intel Architectural Perfmon", "i386/arch_perfmon", 52, 41 },
	{ "Intel Atom", "i386/atom", 57, 45 },
	{ "Intel Core/i7", "i386/core_i7", 56, 44 },
	{ INTEL("Nehalem"), "i386/nehalem", 59, 47 },
	{ INTEL("Westmere"), "i386/westmere", 66, 54 },
	{ INTEL("Sandy Bridge"), "i386/sandybridge", 69, 57 },
	{ INTEL("Ivy Bridge"), "i386/ivybridge", 75, 63 },
	{ INTEL("Haswell"), "i386/haswell", 79, 67 },
	{ INTEL("Silvermont"), "i386/silvermont", ABSENT, 74 },
	{ INTEL("Broadwell"), "i386/broadwell", ABSENT, 77 },

	{ "ARM Cortex-A5", "arm/armv7-ca5", 76, 64 },
	{ "ARM Cortex-A7", "arm/armv7-ca7", 77, 65 },
	{ "ARM Cortex-A8", "arm/armv7", 51, 40 },
	{ "ARM Cortex-A9", "arm/armv7-ca9", 60, 48 },
	{ "ARM Cortex-A15", "arm/armv7-ca15", 78, 66 },
	{ "ARM Cortex-A53", "arm/armv8-ca53", ABSENT, 79 },
	{ "ARM Cortex-A57", "arm/armv8-ca57", ABSENT, 78 },
	{ "APM X-Gene", "arm/armv8-xgene", ABSENT, 76 },
};

const struct op_legacy_cpu *op_legacy_cpu(uint32_t file_version, uint32_t number)
{
	bool old = file_version < OP_LEGACY_VERSION_1_0;

	for (size_t i = 0; number < ABSENT && i < OP_COUNT(cpus); i++)
		if (number == (old ? cpus[i].old_number : cpus[i].number))
			return &cpus[i];
	return NULL;
}

const struct op_legacy_cpu *op_legacy_cpu_named(const char *model)
{
	for (size_t i = 0; i < OP_COUNT(cpus); i++)
		if (strcmp(model, cpus[i].model) == 0)
			return &cpus[i];
	return NULL;
}

const char *op_legacy_event_description(const struct op_legacy_cpu *cpu, const char *event)
{
	static const struct {
		const char *type, *event, *description;
	} defaults[] = {
		{ "x86-64/", "CPU_CLK_UNHALTED", "CPU Clocks not Halted" },
		{ "i386/", "CPU_CLK_UNHALTED", "Clock cycles when not halted" },
		{ "arm/", "CPU_CYCLES", "CPU cycle" },
	};

	for (size_t i = 0; cpu && i < OP_COUNT(defaults); i++)
		if (op_starts_with(cpu->type, defaults[i].type) &&
		    strcmp(event, defaults[i].event) == 0)
			return defaults[i].description;
	return "";
}
