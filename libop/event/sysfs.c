// SPDX-License-Identifier: GPL-2.0-or-later
/* Events that sysfs names or encodes: "pmu/terms/", the core PMU's aliases, and raw codes. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/event/pmu.h"
#include "libop/event/types.h"

static bool parse_raw(const char *name, uint64_t *config)
{
	char number[24];

	return *name == 'r' &&
	       snprintf(number, sizeof(number), "0x%s",
			name + (op_starts_with(name, "r0x") ? 3 : 1)) < (int)sizeof(number) &&
	       op_parse_number(number, UINT64_MAX, config);
}

static int add_code(struct op_event_type *type, const struct op_pmu *pmu, const char *terms,
		    struct op_error *error)
{
	struct op_event_code code = op_pmu_code(pmu);
	struct op_error why;

	if (op_pmu_apply(pmu, terms, &code, &why))
		return op_fail(error, why.code, "%s event %s: %s",
			       why.code == ENOENT ? "Cannot find" : "Invalid", type->name,
			       why.message);
	if (type->typed_mask && op_pmu_set_term(pmu, "umask", type->typed_mask, &code, &why))
		return op_fail(error, EINVAL, "Invalid unit mask %" PRIu64 " for event %s: %s",
			       type->typed_mask, type->name,
			       why.code == ENOENT ? "it has only 0" : why.message);
	type->codes[type->code_count++] = code;
	return 0;
}

/* Covers every type of core that knows the terms. */
static const struct op_event_type *on_cores(struct op_event_type *type, const char *terms,
					    struct op_error *error)
{
	struct op_core_pmus cores = op_pmu_cores();

	if (!cores.len) {
		op_error_set(error, EOPNOTSUPP,
			     "Cannot find event %s: this machine has no counter for it",
			     type->name);
		return op_event_intern_unusable(type, error);
	}
	for (size_t i = 0; i < cores.len; i++)
		if (add_code(type, cores.at[i], terms, error) && error->code != ENOENT)
			return NULL;
	return type->code_count ? op_event_intern(type, error) : NULL;
}

static const struct op_event_type *on_pmu(struct op_event_type type, const struct op_pmu *pmu,
					  const char *terms, struct op_error *error)
{
	char file[OP_EVENT_NAME_SIZE + 8], scale[64], unit[64];

	if (!pmu->is_core) {
		type.kind = OP_KIND_PMU;
		type.min_period = 1;
		type.whole_machine = pmu->cpus.len;
	}
	snprintf(file, sizeof(file), "%s.scale", terms);
	op_pmu_read(pmu, "events", file, scale, sizeof(scale));
	snprintf(file, sizeof(file), "%s.unit", terms);
	if (!op_pmu_read(pmu, "events", file, unit, sizeof(unit))) {
		type.scale = *scale ? strtod(scale, NULL) : 1;
		type.unit = unit;
	}
	return add_code(&type, pmu, terms, error) ? NULL : op_event_intern(&type, error);
}

static const struct op_event_type *find_in_slashes(struct op_event_type *type,
						   struct op_error *error)
{
	char text[OP_EVENT_NAME_SIZE], *rest = text;

	op_copy_text(text, sizeof(text), type->name);
	const char *pmu_name = strsep(&rest, "/"), *terms = strsep(&rest, "/");
	const struct op_pmu *pmu = op_pmu_find(pmu_name);

	if (!rest || *rest) {
		op_error_set(error, EINVAL,
			     "Invalid event %s: the form is PMU/NAME/ or PMU/TERM=VALUE,.../",
			     type->name);
		return NULL;
	}
	if (pmu)
		return on_pmu(*type, pmu, terms, error);
	if (strcmp(pmu_name, "cpu") == 0)
		return on_cores(type, terms, error);
	op_error_set(error, EOPNOTSUPP, "Cannot find event %s: this machine has no PMU \"%s\"",
		     type->name, pmu_name);
	return op_event_intern_unusable(type, error);
}

static bool is_core_alias(const char *name)
{
	struct op_core_pmus cores = op_pmu_cores();
	char line[8];

	for (size_t i = 0; i < cores.len && !strchr(name, '.'); i++)
		if (!op_pmu_read(cores.at[i], "events", name, line, sizeof(line)))
			return true;
	return false;
}

const struct op_event_type *op_sysfs_find(const char *name, uint64_t mask, struct op_error *error)
{
	struct op_event_type type = op_event_draft_counter(name, "Event of a PMU in sysfs");
	char text[OP_EVENT_NAME_SIZE];
	uint64_t config;

	type.typed_mask = type.unit_mask = mask;
	if (strchr(name, '/'))
		return find_in_slashes(&type, error);
	if (parse_raw(name, &config)) {
		type.description = "Raw event code";
		snprintf(text, sizeof(text), "config=0x%" PRIx64, config);
		return on_cores(&type, text, error);
	}
	op_copy_text(text, sizeof(text), name);
	for (char *at = text; *at; at++) /* vendors' manuals use capitals */
		*at = (char)tolower((unsigned char)*at);
	type.name = text;
	if (is_core_alias(text))
		return on_cores(&type, text, error);
	op_error_set(error, ENOENT, "Cannot find event %s", name);
	return NULL;
}

/* `seen` holds the aliases of the other types of core, which are listed once. */
static void list_pmu(const struct op_event_visitor *visitor, const struct op_pmu *pmu,
		     struct op_list *seen)
{
	op_auto_list struct op_list aliases = { 0 };
	char name[OP_EVENT_NAME_SIZE], terms[256];
	struct op_event_entry entry = { .name = name,
					.description = terms,
					.kind = pmu->is_core ? OP_KIND_CPU : OP_KIND_PMU,
					.min_period = pmu->is_core ? OP_COUNTER_MIN_PERIOD : 1 };
	struct op_error error;

	if (visitor->kinds & entry.kind)
		op_pmu_list(pmu, "events", &aliases);
	op_vec_each(alias, &aliases) {
		if (!pmu->is_core)
			snprintf(name, sizeof(name), "%s/%s/", pmu->name, *alias);
		else if (op_list_has(seen, *alias) || op_generic_find(*alias, &error) ||
			 op_list_add(seen, *alias))
			continue;
		else
			op_copy_text(name, sizeof(name), *alias);
		op_pmu_read(pmu, "events", *alias, terms, sizeof(terms));
		visitor->visit(visitor->context, &entry);
	}
}

void op_sysfs_list(const struct op_event_visitor *visitor)
{
	op_auto_list struct op_list names = { 0 };
	op_auto_list struct op_list seen = { 0 };

	op_list_dir(AT_FDCWD, op_pmu_dir(), &names);
	op_vec_each(name, &names) {
		const struct op_pmu *pmu = op_pmu_find(*name);

		if (pmu)
			list_pmu(visitor, pmu, &seen);
	}
}
