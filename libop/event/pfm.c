// SPDX-License-Identifier: GPL-2.0-or-later
/* The CPU's own names for its events, from libpfm4, which is started only when they are needed. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "config.h"
#include "libop/base/buf.h"
#include "libop/event/pmu.h"
#include "libop/event/types.h"

#ifdef HAVE_LIBPFM

/* libpfm4's copy of the kernel's header would clash with the original. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

/* Arm's architecture gives the numbers below this the same meaning on every core. */
#define ARM_COMMON_EVENTS 0x40

struct masks {
	struct op_event_mask *at;
	size_t len, cap;
};

static bool is_cpu_model(int id, pfm_pmu_info_t *model)
{
	*model = (pfm_pmu_info_t){ .size = sizeof(*model) };
	return pfm_get_pmu_info((pfm_pmu_t)id, model) == PFM_SUCCESS &&
	       model->type == PFM_PMU_TYPE_CORE;
}

/* Steps to the next model that describes this CPU. Start with *id at 0. */
static bool next_model(int *id, pfm_pmu_info_t *model)
{
	if (pfm_initialize() != PFM_SUCCESS) /* only its first call does any work */
		return false;
	while (++*id < PFM_PMU_MAX)
		if (is_cpu_model(*id, model) && model->is_present)
			return true;
	return false;
}

static bool describe(int index, pfm_event_info_t *event, struct masks *masks)
{
	*event = (pfm_event_info_t){ .size = sizeof(*event) };
	if (pfm_get_event_info(index, PFM_OS_NONE, event) != PFM_SUCCESS)
		return false;
	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t info = { .size = sizeof(info) };

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &info) != PFM_SUCCESS ||
		    info.type != PFM_ATTR_UMASK)
			continue;
		struct op_event_mask mask = { info.name, info.desc, info.code, info.is_dfl };

		if (op_vec_push(masks, mask))
			break;
	}
	return true;
}

/* Writes libpfm4's form of the masks, which are names joined by dots or else a number. */
static uint64_t choose_masks(const struct masks *masks, const char *names, uint64_t number,
			     struct op_buf *request)
{
	uint64_t value = 0;

	if (!*names && !number)
		return op_event_default_mask(
			&(struct op_event_entry){ .masks = masks->at, .mask_count = masks->len });
	if (!*names) {
		op_vec_each(mask, masks) {
			if (mask->value == number) {
				op_buf_printf(request, ":%s", mask->name);
				return number;
			}
		}
		op_buf_printf(request, ":0x%" PRIx64, number);
		return number;
	}
	while (*names++ == '.') {
		size_t length = strcspn(names, ".");

		op_buf_printf(request, ":%.*s", (int)length, names);
		op_vec_each(mask, masks)
			if (strlen(mask->name) == length && !strncasecmp(mask->name, names, length))
				value |= mask->value;
		names += length;
	}
	return value;
}

/* libpfm4 takes any number, but one that no masks add up to would count something else. */
static bool is_sum_of_masks(const struct masks *masks, uint64_t number)
{
	uint64_t sum = 0;

	op_vec_each(mask, masks)
		if (!(mask->value & ~number))
			sum |= mask->value;
	return sum == number;
}

static void add_code(struct op_event_type *type, struct op_event_code code,
		     const struct perf_event_attr *attr)
{
	for (size_t i = 0; i < type->code_count; i++)
		if (type->codes[i].cpus == code.cpus)
			return;
	code.config[0] = attr->config;
	code.config[1] = attr->config1;
	code.config[2] = attr->config2;
	type->codes[type->code_count++] = code;
}

/* Of an Arm CPU with several types of core, libpfm4 may know only the first, and not its PMU. */
static void add_codes(struct op_event_type *type, const struct perf_event_attr *attr)
{
	struct op_core_pmus cores = op_pmu_cores();
	bool named = false;

	if (cores.len < 2) {
		add_code(type, (struct op_event_code){ .perf_type = attr->type }, attr);
		return;
	}
	for (size_t i = 0; i < cores.len; i++)
		named |= cores.at[i]->perf_type == attr->type;
	for (size_t i = 0; i < cores.len; i++)
		if (named ? cores.at[i]->perf_type == attr->type
			  : attr->config < ARM_COMMON_EVENTS || cores.at[i]->cpus.at[0] == 0)
			add_code(type, op_pmu_code(cores.at[i]), attr);
}

static void fail_mask(const struct op_event_type *type, const char *names, const char *event,
		      const struct masks *masks, struct op_error *error)
{
	op_auto_list struct op_list known = { 0 };
	char text[1024];

	op_vec_each(mask, masks)
		op_list_add(&known, mask->name);
	snprintf(text, sizeof(text), "%" PRIu64, type->typed_mask);
	op_error_set(error, EINVAL, "Invalid unit mask %s for event %s: it has ",
		     *names ? names + 1 : text, event);
	op_error_append(error, "%s",
			known.len ? op_list_join(&known, text, sizeof(text)) : "only 0");
}

/* Adds what one model makes of the name. The first that takes it also spells it, in `spelt`. */
static void encode(const pfm_pmu_info_t *model, const char *name, struct op_event_type *type,
		   struct op_buf *spelt, struct op_error *error)
{
	const char *names = name + strcspn(name, ".");
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t argument = { .attr = &attr, .size = sizeof(argument) };
	op_auto_buf struct op_buf request = { 0 };
	struct masks masks = { 0 };
	pfm_event_info_t event;

	op_buf_printf(&request, "%s::%.*s", model->name, (int)(names - name), name);
	int index = pfm_find_event(op_buf_text(&request));

	if (index < 0 || !describe(index, &event, &masks))
		return;
	uint64_t mask = choose_masks(&masks, names, type->typed_mask, &request);

	if ((*names && type->typed_mask) || !is_sum_of_masks(&masks, type->typed_mask) ||
	    pfm_get_os_event_encoding(op_buf_text(&request), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
				      &argument) != PFM_SUCCESS) {
		fail_mask(type, names, event.name, &masks, error);
	} else {
		if (!type->code_count) {
			op_buf_printf(spelt, "%.*s%s", (int)(names - name),
				      strncasecmp(event.name, name, (size_t)(names - name))
					      ? name
					      : event.name,
				      names);
			type->description = event.desc;
			type->unit_mask = mask;
		}
		add_codes(type, &attr);
	}
	op_vec_free(&masks);
}

const struct op_event_type *op_pfm_find(const char *name, uint64_t mask, struct op_error *error)
{
	struct op_event_type type = op_event_draft_counter(name, "");
	op_auto_buf struct op_buf spelt = { 0 };
	pfm_pmu_info_t model;

	type.typed_mask = mask;
	op_error_set(error, ENOENT, "Cannot find event %s", name);
	for (int id = 0; next_model(&id, &model);)
		encode(&model, name, &type, &spelt, error);
	if (!type.code_count)
		return NULL;
	type.name = spelt.failed ? name : op_buf_text(&spelt);
	return op_event_intern(&type, error);
}

void op_pfm_list(const struct op_event_visitor *visitor)
{
	op_auto_list struct op_list seen = { 0 };
	pfm_pmu_info_t model;

	if (!(visitor->kinds & OP_KIND_CPU) || (!visitor->absent_too && op_perf_try_cycles(false)))
		return;
	for (int id = 0; next_model(&id, &model);) {
		for (int index = model.first_event; index != -1;
		     index = pfm_get_event_next(index)) {
			struct masks masks = { 0 };
			pfm_event_info_t event;

			if (describe(index, &event, &masks) && !op_list_has(&seen, event.name)) {
				struct op_event_entry entry = { event.name,  event.desc,
								OP_KIND_CPU, OP_COUNTER_MIN_PERIOD,
								masks.at,    masks.len };

				op_list_add(&seen, event.name);
				visitor->visit(visitor->context, &entry);
			}
			op_vec_free(&masks);
		}
	}
}

int op_events_assume_cpu(const char *name, char *description, size_t size, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };
	pfm_pmu_info_t model;
	char text[1800];

	if (setenv("LIBPFM_FORCE_PMU", name, 1))
		return op_fail_memory(error);
	pfm_initialize();
	for (int id = 1; id < PFM_PMU_MAX; id++) {
		if (!is_cpu_model(id, &model))
			continue;
		if (model.is_present && strcasecmp(model.name, name) == 0) {
			op_copy_text(description, size, model.desc);
			return 0;
		}
		op_list_add(&names, model.name);
	}
	return op_fail(error, ENOENT, "cpu_type '%s' is not valid. The types are: timer, %s", name,
		       op_list_join(&names, text, sizeof(text)));
}

const char *op_pfm_absence(void)
{
	return "";
}

#else

const struct op_event_type *op_pfm_find(const char *name, uint64_t mask, struct op_error *error)
{
	(void)mask;
	op_error_set(error, ENOENT, "Cannot find event %s", name);
	return NULL;
}

void op_pfm_list(const struct op_event_visitor *visitor)
{
	(void)visitor;
}

int op_events_assume_cpu(const char *name, char *description, size_t size, struct op_error *error)
{
	op_copy_text(description, size, name);
	return op_fail(error, ENOENT, "cpu_type '%s' is not valid.%s", name, op_pfm_absence());
}

const char *op_pfm_absence(void)
{
	return "\nThis build lacks the CPU's own event names: install libpfm4-dev and build again.";
}

#endif
