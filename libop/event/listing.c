// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>

#include "libop/event/types.h"

int op_events_visit(const struct op_event_visitor *visitor, struct op_error *error)
{
	op_generic_list(visitor);
	op_pfm_list(visitor);
	op_sysfs_list(visitor);
	op_probes_list(visitor);
	return op_tracepoints_list(visitor, error);
}

uint64_t op_event_default_mask(const struct op_event_entry *entry)
{
	uint64_t value = 0;

	for (size_t i = 0; i < entry->mask_count; i++)
		if (entry->masks[i].is_default || entry->mask_count == 1)
			value |= entry->masks[i].value;
	return value;
}

void op_events_cpu_type(char *text, size_t size)
{
	struct op_machine machine;

	op_machine_describe(&machine);
	op_copy_text(text, size, op_perf_try_cycles(false) ? OP_TIMER_CPU_TYPE : machine.cpu_model);
}

void op_events_print_title(FILE *out, const char *cpu_type)
{
	fprintf(out, "oprofile: available events for CPU type \"%s\"\n\n", cpu_type);
}

void op_events_print_entry(void *out, const struct op_event_entry *entry)
{
	fprintf(out, "%s: (counter: all)\n\t%s (min count: %" PRIu64 ")\n", entry->name,
		entry->description, entry->min_period);
	if (entry->mask_count)
		fprintf(out, "\tUnit masks (default 0x%" PRIx64 ")\n\t----------\n",
			op_event_default_mask(entry));
	for (size_t i = 0; i < entry->mask_count; i++)
		fprintf(out, "\t0x%02" PRIx64 ": (name=%s) %s\n", entry->masks[i].value,
			entry->masks[i].name, entry->masks[i].description);
}

void op_events_print(FILE *out)
{
	struct op_event_visitor visitor = { OP_KINDS_LISTED, false, op_events_print_entry, out };
	struct op_error error;
	char cpu_type[128];

	op_events_cpu_type(cpu_type, sizeof(cpu_type));
	op_events_print_title(out, cpu_type);
	op_events_visit(&visitor, &error);
}
