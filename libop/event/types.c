// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/event/types.h"

#include <string.h>

#include "libop/base/map.h"
#include "libop/base/pool.h"

struct kept_type {
	struct op_event_type type;
	struct kept_type *next;
};

static struct op_pool strings;
static struct op_map types; /* from a pooled name to the chain of types that bear it */

const struct op_event_type op_default_type = { .name = "default", .description = "" };

const struct op_event_type op_timer_type = {
	.name = "TIMER",
	.description = "CPU time, in nanoseconds",
	.kind = OP_KIND_SOFTWARE,
	.default_period = 1000000,
	.min_period = 10000,
	.in_nanoseconds = true,
	.codes = { { .perf_type = PERF_TYPE_SOFTWARE, .config = { PERF_COUNT_SW_CPU_CLOCK } } },
	.code_count = 1,
};

const struct op_event_type op_nmi_timer_type = {
	.name = "NMI_TIMER",
	.description =
		"CPU time, in nanoseconds, even with interrupts off; needs the kernel module",
	.kind = OP_KIND_SOFTWARE,
	.default_period = 1000000,
	.min_period = 100000,
	.in_nanoseconds = true,
};

static bool keep_string(const char **text)
{
	return !*text || (*text = op_pool_string(&strings, *text));
}

/* Strings are compared by address, since both types have theirs in the pool. */
static bool same_type(const struct op_event_type *a, const struct op_event_type *b)
{
	if (a->typed_mask != b->typed_mask || a->problem != b->problem ||
	    a->code_count != b->code_count)
		return false;
	for (size_t i = 0; i < a->code_count; i++) {
		const struct op_event_code *x = &a->codes[i], *y = &b->codes[i];

		if (x->perf_type != y->perf_type || x->cpus != y->cpus ||
		    memcmp(x->config, y->config, sizeof(x->config)) != 0)
			return false;
	}
	return true;
}

const struct op_event_type *op_event_intern(const struct op_event_type *draft,
					    struct op_error *error)
{
	struct op_event_type type = *draft;
	struct op_map_slot *slot = NULL;
	struct kept_type *kept;

	if (strlen(type.name) >= OP_EVENT_NAME_SIZE) {
		op_error_set(error, ENAMETOOLONG, "Invalid event %.80s...: the limit is %d bytes",
			     type.name, OP_EVENT_NAME_SIZE - 1);
		return NULL;
	}
	if (keep_string(&type.name) && keep_string(&type.description) && keep_string(&type.unit) &&
	    keep_string(&type.problem) && keep_string(&type.codes[0].probed))
		slot = op_map_put(&types, (uintptr_t)type.name);
	for (kept = slot ? slot->pointer : NULL; kept; kept = kept->next)
		if (same_type(&kept->type, &type))
			return &kept->type;
	kept = slot ? malloc(sizeof(*kept)) : NULL;
	if (!kept) {
		(void)op_fail_memory(error);
		return NULL;
	}
	*kept = (struct kept_type){ type, slot->pointer };
	slot->pointer = kept;
	return &kept->type;
}

const struct op_event_type *op_event_intern_unusable(const struct op_event_type *draft,
						     struct op_error *error)
{
	struct op_event_type type = *draft;

	type.code_count = 0;
	type.problem_code = error->code;
	type.problem = error->message;
	return op_event_intern(&type, error);
}

struct op_event_type op_event_draft_counter(const char *name, const char *description)
{
	return (struct op_event_type){ .name = name,
				       .description = description,
				       .kind = OP_KIND_CPU,
				       .default_period = OP_COUNTER_PERIOD,
				       .min_period = OP_COUNTER_MIN_PERIOD };
}

bool op_event_is_timer(const struct op_event_spec *spec)
{
	const struct op_event_type *type = spec->type;

	return type->kind == OP_KIND_SOFTWARE && type->code_count &&
	       type->codes[0].config[0] == PERF_COUNT_SW_CPU_CLOCK;
}

bool op_event_is_nmi_timer(const struct op_event_spec *spec)
{
	return spec->type == &op_nmi_timer_type;
}

bool op_event_is_core_counter(const struct op_event_spec *spec)
{
	const struct op_event_code *code = spec->type->codes;

	return (spec->type->kind & (OP_KIND_HARDWARE | OP_KIND_CACHE | OP_KIND_CPU)) &&
	       spec->type->code_count == 1 && !code->cpus && !code->config[1] && !code->config[2];
}

bool op_event_is_inheritable(const struct op_event_spec *spec)
{
	return spec->type->kind != OP_KIND_PROBE;
}

bool op_event_weighs_itself(const struct op_event_spec *spec)
{
	return spec->type->kind == OP_KIND_TRACEPOINT && spec->period == 1;
}

bool op_event_code_has_cpu(const struct op_event_code *code, uint32_t cpu)
{
	if (!code->cpus)
		return true;
	op_vec_each(own, code->cpus)
		if (*own == cpu)
			return true;
	return false;
}

void op_event_code_fill_attr(const struct op_event_code *code, struct perf_event_attr *attr)
{
	attr->type = code->perf_type;
	attr->config = code->config[0];
	attr->config1 = code->probed ? (uintptr_t)code->probed : code->config[1];
	attr->config2 = code->config[2];
}

bool op_event_fill_attr(const struct op_event_spec *spec, uint32_t cpu,
			struct perf_event_attr *attr)
{
	for (size_t i = 0; i < spec->type->code_count; i++) {
		if (op_event_code_has_cpu(&spec->type->codes[i], cpu)) {
			op_event_code_fill_attr(&spec->type->codes[i], attr);
			return true;
		}
	}
	return false;
}
