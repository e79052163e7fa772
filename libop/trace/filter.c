// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/filter.h"

#include "libop/base/text.h"

struct rule {
	size_t condition;
	const struct op_trace_field **fields;
	bool excludes;
};

struct op_trace_rules {
	struct rule *at;
	size_t len, cap;
};

static char *trim(char *text)
{
	text += strspn(text, " \t\n");
	for (size_t end = strlen(text); end && strchr(" \t\n", text[end - 1]);)
		text[--end] = '\0';
	return text;
}

static int compile(regex_t *pattern, const char *name, struct op_error *error)
{
	op_auto_buf struct op_buf whole = { 0 };

	op_buf_printf(&whole, "^%s$", name);
	if (whole.failed || regcomp(pattern, op_buf_text(&whole), REG_ICASE | REG_NOSUB))
		return op_fail(error, EINVAL, "\"%s\" is not a regular expression", name);
	return 0;
}

static bool matches(const regex_t *pattern, const char *text)
{
	return !regexec(pattern, text, 0, NULL, 0);
}

/* Lists the events of the system that was named, or with similar names, or else the systems. */
static int fail_unknown_event(const struct op_trace_types *types, const regex_t *system,
			      const char *name, struct op_error *error)
{
	op_auto_list struct op_list events = { 0 };
	op_auto_list struct op_list systems = { 0 };
	char list[1400];

	op_vec_each(each, &types->all) {
		const struct op_trace_type *type = *each;
		size_t length = strlen(type->system);
		bool near = matches(system, type->system) || strcasestr(type->name, name) ||
			    (!strncmp(name, type->system, length) && name[length] == '_');

		if ((near && op_list_add(&events, type->name)) ||
		    op_list_add(&systems, type->system))
			return op_fail_memory(error);
	}
	struct op_list *names = events.len ? &events : &systems;

	op_list_sort(names);
	return op_fail(error, ENOENT, "the file has no event \"%s\"; %s %s", name,
		       events.len ? "it has" : "its systems are",
		       op_list_join(names, list, sizeof(list)));
}

/* Takes "SYSTEM/EVENT", or a name that may be either. */
static int choose_types(const struct op_trace_types *types, char *item, bool *chosen,
			struct op_error *error)
{
	char *slash = strchr(item, '/');
	regex_t system, event;
	bool found = false;

	if (slash)
		*slash = '\0';
	const char *name = trim(slash ? slash + 1 : item);

	if (compile(&system, trim(item), error))
		return -1;
	if (compile(&event, *name || !slash ? name : ".*", error)) {
		regfree(&system);
		return -1;
	}
	op_vec_each(type, &types->all) {
		bool in_system = matches(&system, (*type)->system);
		bool is_event = matches(&event, (*type)->name);

		if (slash ? in_system && is_event : in_system || is_event)
			found = chosen[(*type)->index] = true;
	}
	int result = found ? 0 : fail_unknown_event(types, &system, name, error);

	regfree(&system);
	regfree(&event);
	return result;
}

static int check_field(const struct op_trace_types *types, const bool *chosen, const char *name,
		       struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };
	char list[1400];

	op_vec_each(type, &types->all)
		if (chosen[(*type)->index] && op_trace_field(*type, name))
			return 0;
	op_vec_each(type, &types->all)
		op_vec_each(field, &(*type)->fields)
			if (chosen[(*type)->index] && op_list_add(&names, field->name))
				return op_fail_memory(error);
	op_list_sort(&names);
	return op_fail(error, ENOENT, "there is no field \"%s\"; there are COMM, CPU, %s", name,
		       op_list_join(&names, list, sizeof(list)));
}

static int add_rule(struct op_trace_filter *filter, const struct op_trace_type *type, bool excludes,
		    struct op_error *error)
{
	struct rule rule = { filter->conditions.len - 1, .excludes = excludes };
	const struct op_condition *condition = &filter->conditions.at[rule.condition];

	rule.fields = calloc(condition->len + 1, sizeof(*rule.fields));
	if (!rule.fields)
		return op_fail_memory(error);
	for (size_t i = 0; i < condition->len; i++)
		if (condition->at[i].kind == OP_TERM_FIELD)
			rule.fields[i] = op_trace_field(type, condition->at[i].text);
	if (op_condition_check(condition, rule.fields, filter->file->long_size, error)) {
		op_error_append(error, " (in %s/%s)", type->system, type->name);
		free(rule.fields);
		return -1;
	}
	if (op_vec_push(&filter->rules[type->index], rule)) {
		free(rule.fields);
		return op_fail_memory(error);
	}
	return 0;
}

static int add(struct op_trace_filter *filter, const char *text, bool excludes,
	       struct op_error *error)
{
	const struct op_trace_types *types = &filter->file->types;
	op_auto_free bool *chosen = calloc(types->all.len + 1, sizeof(*chosen));
	op_auto_free char *events = strndup(text, strcspn(text, ":"));
	struct op_condition *condition = op_vec_add(&filter->conditions);
	const char *colon = strchr(text, ':');

	filter->rules = filter->rules ?: calloc(types->all.len + 1, sizeof(*filter->rules));
	filter->passed_last = filter->passed_last ?: calloc(filter->file->extents.len + 1, 1);
	if (!chosen || !events || !condition || !filter->rules || !filter->passed_last)
		return op_fail_memory(error);
	for (char *rest = events, *item; (item = strsep(&rest, ","));)
		if (choose_types(types, item, chosen, error))
			return -1;
	if (colon && op_condition_parse(condition, colon + 1, error))
		return -1;
	op_vec_each(term, condition)
		if (term->kind == OP_TERM_FIELD && check_field(types, chosen, term->text, error))
			return -1;
	op_vec_each(type, &types->all)
		if (chosen[(*type)->index] && add_rule(filter, *type, excludes, error))
			return -1;
	filter->selects |= !excludes;
	return 0;
}

int op_trace_filter_add(struct op_trace_filter *filter, const char *text, bool excludes,
			struct op_error *error)
{
	struct op_error reason;

	if (add(filter, text, excludes, &reason))
		return op_fail(error, reason.code, "in the filter '%.200s': %s", text,
			       reason.message);
	return 0;
}

static bool passes(struct op_trace_filter *filter, const struct op_trace_record *record)
{
	const struct op_trace_type *type = record->type;
	bool selected = type->role == OP_ROLE_STACK ? filter->passed_last[record->stream]
						    : !filter->selects;

	if (!type->format)
		return selected;
	op_vec_each(rule, &filter->rules[type->index]) {
		if (!op_condition_holds(&filter->conditions.at[rule->condition], rule->fields,
					record, &filter->file->names))
			continue;
		if (rule->excludes)
			return false;
		selected = true;
	}
	return selected;
}

bool op_trace_filter_passes(struct op_trace_filter *filter, const struct op_trace_record *record)
{
	if (!filter->conditions.len)
		return true;
	bool passed = passes(filter, record);

	if (record->type->role != OP_ROLE_STACK)
		filter->passed_last[record->stream] = passed;
	return passed;
}

void op_trace_filter_free(struct op_trace_filter *filter)
{
	for (size_t i = 0; filter->rules && i < filter->file->types.all.len; i++) {
		op_vec_each(rule, &filter->rules[i])
			free(rule->fields);
		op_vec_free(&filter->rules[i]);
	}
	op_vec_each(condition, &filter->conditions)
		op_condition_free(condition);
	op_vec_free(&filter->conditions);
	free(filter->rules);
	free(filter->passed_last);
}
