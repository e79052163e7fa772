// SPDX-License-Identifier: GPL-2.0-or-later
/* The events that have the same names on every machine. */
#include <string.h>
#include <strings.h>

#include "libop/event/pmu.h"
#include "libop/event/types.h"

#define HARDWARE(config) OP_KIND_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) OP_KIND_SOFTWARE, PERF_COUNT_SW_##config
/* Linux 5.13 added these, and older headers lack them. */
#define PMU_TYPE_SHIFT 32
#define CGROUP_SWITCHES 11

struct generic {
	const char *name, *short_name, *description;
	enum op_event_kind kind;
	uint64_t config, default_period, min_period;
	const char *arm_alias;
};

/* clang-format off */
static const struct generic generics[] = {
	{ "CPU_CLK_UNHALTED", NULL, "Clock cycles when not halted",
	  HARDWARE(CPU_CYCLES), OP_CYCLES_PERIOD, 6000, "cpu_cycles" },
	{ "cycles", "cpu-cycles", "Clock cycles when not halted",
	  HARDWARE(CPU_CYCLES), OP_CYCLES_PERIOD, 6000, "cpu_cycles" },
	{ "instructions", NULL, "Instructions retired",
	  HARDWARE(INSTRUCTIONS), OP_CYCLES_PERIOD, 6000, "inst_retired" },
	{ "branches", "branch-instructions", "Branches retired",
	  HARDWARE(BRANCH_INSTRUCTIONS), 500009, 3000, "br_retired" },
	{ "branch-misses", NULL, "Mispredicted branches",
	  HARDWARE(BRANCH_MISSES), 10007, 500, "br_mis_pred" },
	{ "cache-references", NULL, "Cache accesses, on most CPUs to the last level",
	  HARDWARE(CACHE_REFERENCES), 50021, 500, "l1d_cache" },
	{ "cache-misses", NULL, "Cache misses, on most CPUs in the last level",
	  HARDWARE(CACHE_MISSES), 10007, 500, "l1d_cache_refill" },
	{ "bus-cycles", NULL, "Bus cycles", HARDWARE(BUS_CYCLES), 100003, 500, "bus_cycles" },
	{ "ref-cycles", NULL, "Clock cycles at the nominal frequency",
	  HARDWARE(REF_CPU_CYCLES), OP_CYCLES_PERIOD, 6000, NULL },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", "Cycles with nothing to issue",
	  HARDWARE(STALLED_CYCLES_FRONTEND), 500009, 6000, "stall_frontend" },
	{ "stalled-cycles-backend", "idle-cycles-backend", "Cycles spent waiting for resources",
	  HARDWARE(STALLED_CYCLES_BACKEND), 500009, 6000, "stall_backend" },
	{ "cpu-clock", NULL, "CPU time, in nanoseconds",
	  SOFTWARE(CPU_CLOCK), 1000000, 10000, NULL },
	{ "task-clock", NULL, "A task's time on a CPU, in nanoseconds",
	  SOFTWARE(TASK_CLOCK), 1000000, 10000, NULL },
	{ "page-faults", "faults", "Page faults", SOFTWARE(PAGE_FAULTS), 1, 1, NULL },
	{ "minor-faults", NULL, "Page faults that needed no I/O",
	  SOFTWARE(PAGE_FAULTS_MIN), 1, 1, NULL },
	{ "major-faults", NULL, "Page faults that needed I/O",
	  SOFTWARE(PAGE_FAULTS_MAJ), 1, 1, NULL },
	{ "context-switches", "cs", "Context switches", SOFTWARE(CONTEXT_SWITCHES), 1, 1, NULL },
	{ "cpu-migrations", "migrations", "Moves of a task to another CPU",
	  SOFTWARE(CPU_MIGRATIONS), 1, 1, NULL },
	{ "cgroup-switches", NULL, "Context switches to another control group",
	  OP_KIND_SOFTWARE, CGROUP_SWITCHES, 1, 1, NULL },
	{ "alignment-faults", NULL, "Unaligned accesses that the kernel repaired",
	  SOFTWARE(ALIGNMENT_FAULTS), 1, 1, NULL },
	{ "emulation-faults", NULL, "Instructions that the kernel emulated",
	  SOFTWARE(EMULATION_FAULTS), 1, 1, NULL },
};
/* clang-format on */

/* Both are in the order of the kernel's numbers. */
static const struct {
	const char *name, *description;
} caches[] = { { "L1-dcache", "Level 1 data cache" },
	       { "L1-icache", "Level 1 instruction cache" },
	       { "LLC", "Last-level cache" },
	       { "dTLB", "Data TLB" },
	       { "iTLB", "Instruction TLB" },
	       { "branch", "Branch predictor" },
	       { "node", "Local memory" } };
static const char *const cache_uses[][2] = { { "loads", "load-misses" },
					     { "stores", "store-misses" },
					     { "prefetches", "prefetch-misses" } };

enum {
	USES = 2 * OP_COUNT(cache_uses),
	GENERIC_COUNT = OP_COUNT(generics) + OP_COUNT(caches) * USES
};

struct words {
	char name[32], description[64];
};

/* The table, followed by every use of every cache. */
static struct generic generic_at(size_t index, struct words *words)
{
	if (index < OP_COUNT(generics))
		return generics[index];
	index -= OP_COUNT(generics);
	size_t cache = index / USES, operation = index % USES / 2, missed = index % 2;
	const char *use = cache_uses[operation][missed];

	snprintf(words->name, sizeof(words->name), "%s-%s", caches[cache].name, use);
	snprintf(words->description, sizeof(words->description), "%s: %s",
		 caches[cache].description, use);
	return (struct generic){ .name = words->name,
				 .description = words->description,
				 .kind = OP_KIND_CACHE,
				 .config = cache | operation << 8 | missed << 16,
				 .default_period = missed ? 10007 : OP_COUNTER_PERIOD,
				 .min_period = OP_COUNTER_MIN_PERIOD };
}

/*
 * On a hybrid CPU the upper half of a generic config names the PMU. Arm's driver learnt that only
 * in Linux 6.6, so there the PMU's own alias is preferred.
 */
static struct op_event_code code_on(const struct op_pmu *pmu, const struct generic *generic,
				    uint32_t perf_type)
{
	struct op_event_code code = op_pmu_code(pmu);
	struct op_error error;

	if (!generic->arm_alias || op_pmu_apply(pmu, generic->arm_alias, &code, &error)) {
		code.perf_type = perf_type;
		code.config[0] = generic->config | (uint64_t)pmu->perf_type << PMU_TYPE_SHIFT;
	}
	return code;
}

static struct op_event_type draft(const struct generic *generic)
{
	bool software = generic->kind == OP_KIND_SOFTWARE;
	uint64_t config = generic->config;
	uint32_t perf_type = software			      ? PERF_TYPE_SOFTWARE
			     : generic->kind == OP_KIND_CACHE ? PERF_TYPE_HW_CACHE
							      : PERF_TYPE_HARDWARE;
	struct op_event_type type = {
		.name = generic->name,
		.description = generic->description,
		.kind = generic->kind,
		.default_period = generic->default_period,
		.min_period = generic->min_period,
		.in_nanoseconds = software && config <= PERF_COUNT_SW_TASK_CLOCK,
		.counts_cycles =
			perf_type == PERF_TYPE_HARDWARE && config == PERF_COUNT_HW_CPU_CYCLES,
		.kernel_only = software && (config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
					    config == PERF_COUNT_SW_CPU_MIGRATIONS ||
					    config == CGROUP_SWITCHES),
		.codes = { { .perf_type = perf_type, .config = { config } } },
		.code_count = 1,
	};
	struct op_core_pmus cores = software ? (struct op_core_pmus){ 0 } : op_pmu_cores();

	if (cores.len > 1)
		for (type.code_count = 0; type.code_count < cores.len; type.code_count++)
			type.codes[type.code_count] =
				code_on(cores.at[type.code_count], generic, perf_type);
	return type;
}

const struct op_event_type *op_generic_find(const char *name, struct op_error *error)
{
	if (strcasecmp(name, op_timer_type.name) == 0)
		return &op_timer_type;
	if (strcasecmp(name, op_nmi_timer_type.name) == 0)
		return &op_nmi_timer_type;
	for (size_t i = 0; i < GENERIC_COUNT; i++) {
		struct words words;
		struct generic generic = generic_at(i, &words);

		if (strcasecmp(name, generic.name) == 0 ||
		    (generic.short_name && strcasecmp(name, generic.short_name) == 0)) {
			struct op_event_type type = draft(&generic);

			return op_event_intern(&type, error);
		}
	}
	op_error_set(error, ENOENT, "Cannot find event %s", name);
	return NULL;
}

/* The software events exist even where this user may not sample them. */
static void offer(const struct op_event_visitor *visitor, const struct op_event_type *type)
{
	struct op_event_entry entry = { .name = type->name,
					.description = type->description,
					.kind = type->kind,
					.min_period = type->min_period };

	if ((visitor->kinds & type->kind) && (type->kind == OP_KIND_SOFTWARE ||
					      visitor->absent_too || !op_event_try(type, 0, false)))
		visitor->visit(visitor->context, &entry);
}

void op_generic_list(const struct op_event_visitor *visitor)
{
	offer(visitor, &op_timer_type);
#ifdef __x86_64__
	offer(visitor, &op_nmi_timer_type);
#endif
	for (size_t i = 0; i < GENERIC_COUNT; i++) {
		struct words words;
		struct generic generic = generic_at(i, &words);
		struct op_event_type type = draft(&generic);

		offer(visitor, &type);
	}
}
