// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/values/signatures.h"

#include "libop/values/dwarf_signature.h"
#include "libop/values/libc_signatures.h"
#include "libop/values/value_specs.h"

enum {
	ARGUMENTS,
	RESULT,
	SIDES
};

struct op_signatures {
	bool wants_all;
	struct op_value_specs specs[SIDES];
	struct op_pool shapes;
	struct op_libc_signatures libc;

	const struct op_binary *binary;
	bool is_open;
	struct op_dwarf_functions functions;
	struct op_dwarf_types types;
};

struct lists {
	struct op_value_list by_hand[SIDES], automatic[SIDES];
};

static void lists_free(struct lists *lists)
{
	for (size_t side = 0; side < SIDES; side++) {
		op_value_list_free(&lists->by_hand[side]);
		op_value_list_free(&lists->automatic[side]);
	}
}

struct op_signatures *op_signatures_new(void)
{
	return calloc(1, sizeof(struct op_signatures));
}

void op_signatures_free(struct op_signatures *signatures)
{
	if (!signatures)
		return;
	op_signatures_use(signatures, NULL);
	for (size_t side = 0; side < SIDES; side++)
		op_value_specs_free(&signatures->specs[side]);
	op_libc_signatures_free(&signatures->libc);
	op_pool_free(&signatures->shapes);
	free(signatures);
}

void op_signatures_want_all(struct op_signatures *signatures)
{
	signatures->wants_all = true;
}

int op_signatures_add(struct op_signatures *signatures, const char *text, bool result,
		      struct op_error *error)
{
	return op_value_specs_add(&signatures->specs[result], text, result, error);
}

void op_signatures_warn_unused(const struct op_signatures *signatures)
{
	op_patterns_warn_unused(&signatures->specs[ARGUMENTS].patterns, "-A");
	op_patterns_warn_unused(&signatures->specs[RESULT].patterns, "-R");
}

void op_signatures_use(struct op_signatures *signatures, const struct op_binary *binary)
{
	op_dwarf_types_free(&signatures->types);
	op_dwarf_functions_close(&signatures->functions);
	signatures->binary = binary;
	signatures->is_open = false;
}

static int find_automatic(struct op_signatures *signatures, const struct op_signature_query *query,
			  struct op_value_list lists[SIDES])
{
	struct op_dwarf_function function;
	bool was_open = signatures->is_open;

	/* A program's own error() or index() need have nothing in common with that of libc. */
	if (!query->address)
		return op_libc_signature(&signatures->libc, &signatures->shapes, query->name,
					 &lists[ARGUMENTS], &lists[RESULT]);
	if (!signatures->binary)
		return 0;
	signatures->is_open = true;
	signatures->types.shapes = &signatures->shapes;
	signatures->types.functions = &signatures->functions;
	if (!was_open && op_dwarf_functions_open(&signatures->functions, signatures->binary))
		return -1;
	int found = op_dwarf_functions_find(&signatures->functions, query->address, &function);

	if (found <= 0)
		return found;
	return op_dwarf_signature(&signatures->types, &function, query->name, &lists[ARGUMENTS],
				  &lists[RESULT]);
}

/* A list is printed only where there is a record of values, so one such as "?, ?" gets a filler. */
static uint32_t copy_captures(struct op_capture *to, const struct op_value_list *list)
{
	memcpy(to, list->captures, sizeof(list->captures));
	if (list->capture_count || !list->item_count)
		return list->capture_count;
	*to = (struct op_capture){ OP_CAPTURE_BITS, OP_IN_INTEGER, 1, 0 };
	return 1;
}

int op_signatures_find(struct op_signatures *signatures, const struct op_signature_query *query,
		       struct op_captures *captures, uint32_t *shape)
{
	OP_GUARD(lists_free) struct lists lists = { 0 };
	const struct op_value_list *chosen[SIDES];
	bool needs_automatic = false;

	*shape = captures->argument_count = captures->result_count = 0;
	for (size_t side = 0; side < SIDES; side++) {
		enum op_wanted wanted =
			op_value_specs_apply(&signatures->specs[side], query->name,
					     query->short_name, &lists.by_hand[side]);
		bool is_automatic = wanted == OP_WANTED_AUTOMATIC ||
				    (wanted == OP_WANTED_NOT && signatures->wants_all);

		chosen[side] = is_automatic ? &lists.automatic[side] : &lists.by_hand[side];
		needs_automatic |= is_automatic;
	}
	if (needs_automatic && find_automatic(signatures, query, lists.automatic))
		return -1;
	if (!chosen[ARGUMENTS]->item_count && !chosen[RESULT]->item_count)
		return 0;
	*shape = op_shape_of_lists(&signatures->shapes, chosen[ARGUMENTS], chosen[RESULT]);
	if (!*shape)
		return -1;
	captures->argument_count = copy_captures(captures->arguments, chosen[ARGUMENTS]);
	captures->result_count = copy_captures(captures->results, chosen[RESULT]);
	return 0;
}

const struct op_pool *op_signatures_shapes(const struct op_signatures *signatures)
{
	return &signatures->shapes;
}
