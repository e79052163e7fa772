// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libtraceevent crashes on some damaged formats. So the fields are read here, and it sees only
 * the formats of events that are printed.
 */
#include "libop/trace/types.h"

#include <ctype.h>
#include <string.h>

#include "libop/base/text.h"

enum {
	MAX_LINE = 512,
	MAX_FIELDS = 1024,
	MAX_OFFSET = 1 << 20,
};

static const struct {
	const char *system, *name;
	enum op_trace_role role;
	const char *fields[OP_KNOWN_FIELDS];
} roles[] = {
	{ "ftrace", "funcgraph_entry", OP_ROLE_ENTRY, { "func", "depth" } },
	{ "ftrace", "funcgraph_exit", OP_ROLE_EXIT, { "func", "depth", "calltime", "rettime" } },
	{ "ftrace", "kernel_stack", OP_ROLE_STACK, { NULL } },
	{ "ftrace", "user_stack", OP_ROLE_STACK, { NULL } },
	{ "sched", "sched_wakeup", OP_ROLE_WAKEUP, { "comm", "pid" } },
	{ "sched", "sched_wakeup_new", OP_ROLE_WAKEUP, { "comm", "pid" } },
	{ "sched",
	  "sched_switch",
	  OP_ROLE_SWITCH,
	  { "next_comm", "next_pid", "next_prio", "prev_comm", "prev_pid", "prev_prio",
	    "prev_state" } },
};

const struct op_trace_field *op_trace_field(const struct op_trace_type *type, const char *name)
{
	op_vec_each(field, &type->fields)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}

static void find_role(struct op_trace_type *type)
{
	for (size_t i = 0; i < OP_COUNT(roles); i++) {
		if (strcmp(type->name, roles[i].name) != 0 ||
		    strcmp(type->system, roles[i].system) != 0)
			continue;
		for (size_t k = 0; k < OP_KNOWN_FIELDS && roles[i].fields[k]; k++) {
			const struct op_trace_field *field =
				op_trace_field(type, roles[i].fields[k]);

			if (!field ||
			    (op_ends_with(field->name, "comm") ? !field->is_text
							       : field->place != OP_FIELD_NUMBER))
				return;
			type->known[k] = field;
		}
		type->role = roles[i].role;
	}
}

static uint32_t value_of(const char *line, const char *label)
{
	const char *found = strstr(line, label);
	unsigned long value = found ? strtoul(found + strlen(label), NULL, 10) : 0;

	return (uint32_t)OP_MIN(value, MAX_OFFSET);
}

/* Takes "char comm[16];	offset:8;	size:16;	signed:0;". */
static int add_field(struct op_trace_types *types, struct op_trace_type *type, char *line)
{
	char *end = strchr(line, ';');

	if (!end || type->fields.len == MAX_FIELDS)
		return 0;
	struct op_trace_field field = { .offset = value_of(end, "offset:"),
					.size = value_of(end, "size:"),
					.is_signed = value_of(end, "signed:") };
	bool fits_number = field.size && field.size <= 8 && !(field.size & (field.size - 1));

	*end = '\0';
	if (field.size == 4 && op_starts_with(line, "__data_loc"))
		field.place = OP_FIELD_DYNAMIC;
	else if (field.size == 4 && op_starts_with(line, "__rel_loc"))
		field.place = OP_FIELD_RELATIVE;
	else if (strchr(line, '[') || !fits_number)
		field.place = OP_FIELD_ARRAY;
	field.is_text =
		field.place != OP_FIELD_NUMBER && strstr(line, "char") && !strchr(line, '*');
	if (op_ends_with(line, "]") && strrchr(line, '['))
		end = strrchr(line, '[');
	*end = '\0';
	while (end > line && (isalnum((unsigned char)end[-1]) || end[-1] == '_'))
		end--;
	field.name = op_pool_string(&types->texts, end);
	/* The kernel cuts a stack's array to what it needs. */
	if (field.place != OP_FIELD_ARRAY)
		type->least_size = OP_MAX(type->least_size, field.offset + field.size);
	type->has_dynamic_fields |= field.place >= OP_FIELD_DYNAMIC;
	return field.name ? op_vec_push(&type->fields, field) : -1;
}

static int read_lines(struct op_trace_types *types, struct op_trace_type *type, const char *at)
{
	while (*at && !op_starts_with(at, "print fmt:")) {
		size_t length = strcspn(at, "\n"), kept = OP_MIN(length, MAX_LINE - 1);
		char line[MAX_LINE], *field;

		memcpy(line, at, kept);
		line[kept] = '\0';
		at += length + (at[length] != '\0');
		if (op_starts_with(line, "name: ")) {
			type->name = op_pool_string(&types->texts, line + strlen("name: "));
			if (!type->name)
				return -1;
		} else if (op_starts_with(line, "ID: ")) {
			type->id = value_of(line, "ID: ");
		} else if ((field = strstr(line, "field:"))) {
			if (add_field(types, type, field + strlen("field:")))
				return -1;
		}
	}
	return 0;
}

int op_trace_types_add(struct op_trace_types *types, const char *system, const char *format)
{
	struct op_trace_type type = { .id = UINT32_MAX, .index = (uint32_t)types->all.len };
	int result = read_lines(types, &type, format);

	if (result || !type.name || type.id > UINT16_MAX || op_map_find(&types->by_id, type.id)) {
		op_vec_free(&type.fields);
		return result;
	}
	struct op_trace_type *kept = malloc(sizeof(*kept));

	type.system = op_pool_string(&types->texts, system);
	type.format = op_pool_string(&types->texts, format);
	if (!kept || !type.system || !type.format || op_vec_push(&types->all, kept)) {
		op_vec_free(&type.fields);
		free(kept);
		return -1;
	}
	find_role(&type);
	*kept = type;
	struct op_map_slot *slot = op_map_put(&types->by_id, type.id);

	if (slot)
		slot->pointer = kept;
	return slot ? 0 : -1;
}

void op_trace_types_free(struct op_trace_types *types)
{
	op_vec_each(type, &types->all) {
		op_vec_free(&(*type)->fields);
		free(*type);
	}
	op_vec_free(&types->all);
	op_map_free(&types->by_id);
	op_pool_free(&types->texts);
}
