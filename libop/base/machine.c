// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/machine.h"

#include <string.h>

#include "libop/base/file.h"

int op_cpus_parse(struct op_cpus *cpus, const char *text, struct op_error *error)
{
	op_auto_list struct op_list ranges = { 0 };

	if (op_list_split(&ranges, text))
		return op_fail_memory(error);
	op_vec_each(range, &ranges) {
		char *dash = strchr(*range, '-');
		uint64_t first, last;

		if (dash)
			*dash = '\0';
		if (!op_parse_number(*range, OP_MAX_CPUS - 1, &first) ||
		    !op_parse_number(dash ? dash + 1 : *range, OP_MAX_CPUS - 1, &last) ||
		    last < first)
			return op_fail(error, EINVAL, "\"%s\" is not a list of CPUs such as 0-3,8",
				       text);
		for (uint64_t cpu = first; cpu <= last; cpu++)
			if (op_vec_push(cpus, (uint32_t)cpu))
				return op_fail_memory(error);
	}
	return 0;
}

int op_cpus_listed(struct op_cpus *cpus, const char *list, struct op_error *error)
{
	char path[64], line[4096];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/%s", list);
	if (op_read_line(AT_FDCWD, path, line, sizeof(line)) || !line[0])
		snprintf(line, sizeof(line), "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
	return op_cpus_parse(cpus, line, error);
}

void op_machine_describe(struct op_machine *machine)
{
	op_auto_fclose FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	char line[256];

	*machine = (struct op_machine){ 0 };
	uname(&machine->system);
	op_copy_text(machine->cpu_model, sizeof(machine->cpu_model), machine->system.machine);
	op_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", machine->boot_id,
		     sizeof(machine->boot_id));
	machine->cpu_khz = (uint64_t)op_read_number(
		"/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", 0);

	/* The first CPU's block is enough, and the rest is slow to produce on a large machine. */
	while (cpuinfo && fgets(line, sizeof(line), cpuinfo) && line[0] != '\n') {
		char *value = strstr(line, ": ");

		if (!value)
			continue;
		value += 2;
		value[strcspn(value, "\n")] = '\0';
		if (op_starts_with(line, "model name"))
			op_copy_text(machine->cpu_model, sizeof(machine->cpu_model), value);
		else if (op_starts_with(line, "cpu MHz") && !machine->cpu_khz)
			machine->cpu_khz = (uint64_t)(strtod(value, NULL) * 1000);
	}
}
