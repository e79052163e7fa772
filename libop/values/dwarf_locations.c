// SPDX-License-Identifier: GPL-2.0-or-later
/* The lists are read here because libdw has no skeleton for the split units that we give it. */
#include "libop/values/dwarf_locations.h"

#include <dwarf.h>

enum {
	DWARF_RBP = 6,
	DWARF_XMM0 = 17,
	MAX_STACK_OFFSET = 1 << 20,
	MAX_LIST_ENTRIES = 256,
	GNU_VIEW_PAIR = 9,
};

void op_location_lists_init(struct op_location_lists *lists, Dwarf_Die *unit,
			    const struct op_sections *sections, const struct op_sections *split)
{
	uint8_t offset_size = 4;
	Dwarf_Half version = 0;
	Dwarf_Addr base;
	Dwarf_Die root;

	dwarf_cu_die(unit->cu, &root, &version, NULL, NULL, &offset_size, NULL, NULL);
	*lists = (struct op_location_lists){
		.lists =
			(split ?: sections)->at[version < 5 ? OP_SECTION_LOC : OP_SECTION_LOCLISTS],
		.addresses = sections->at[OP_SECTION_ADDR],
		.base_address = dwarf_lowpc(unit, &base) ? 0 : base,
		.offsets = offset_size == 8 ? 20 : 12, /* the size of the header */
		.version = version,
		.offset_size = offset_size == 8 ? 8 : 4,
	};
	if (!split)
		lists->offsets = op_entry_number(unit, DW_AT_loclists_base, lists->offsets);
	else if (version < 5)
		lists->lists.left = 0; /* GNU's draft has another format */
	op_cursor_take(&lists->addresses, op_entry_number(unit, DW_AT_addr_base, 0));
}

static uint64_t indexed_address(const struct op_location_lists *lists, struct op_cursor *in)
{
	struct op_cursor table = lists->addresses;

	op_cursor_take(&table, op_mul_saturated(op_cursor_varint(in), 8));
	return op_cursor_u64(&table);
}

struct list_entry {
	uint64_t base, start;
	struct op_cursor expression; /* empty if it only sets the base */
};

/* These return false at the end of the list. */

static bool read_old_entry(struct op_cursor *in, struct list_entry *entry)
{
	uint64_t start = op_cursor_u64(in), end = op_cursor_u64(in);

	if (!start && !end)
		return false;
	entry->start = entry->base + start;
	if (start == UINT64_MAX)
		entry->base = end;
	else
		entry->expression = op_cursor_part(in, op_cursor_u16(in));
	return !in->failed;
}

static bool read_entry(const struct op_location_lists *lists, struct op_cursor *in,
		       struct list_entry *entry)
{
	uint64_t kind = op_cursor_le(in, 1);

	switch (kind) {
	case DW_LLE_base_addressx:
		entry->base = indexed_address(lists, in);
		return true;
	case DW_LLE_base_address:
		entry->base = op_cursor_u64(in);
		return true;
	case GNU_VIEW_PAIR:
		op_cursor_varint(in);
		op_cursor_varint(in);
		return true;
	case DW_LLE_startx_endx:
	case DW_LLE_startx_length:
		entry->start = indexed_address(lists, in);
		break;
	case DW_LLE_offset_pair:
		entry->start = entry->base + op_cursor_varint(in);
		break;
	case DW_LLE_start_end:
	case DW_LLE_start_length:
		entry->start = op_cursor_u64(in);
		break;
	default:
		return false;
	}
	if (kind == DW_LLE_start_end)
		op_cursor_u64(in);
	else
		op_cursor_varint(in);
	entry->expression = op_cursor_part(in, op_cursor_varint(in));
	return !in->failed;
}

/*
 * The first entry that starts before the body, even with an empty range: any after it describe the
 * variable once statements that needed no code have changed it.
 * Failing that, it returns OP_AT_LATER with the first of all.
 */
static enum op_location_kind search_list(const struct op_location_lists *lists, uint64_t offset,
					 uint64_t address, uint64_t body,
					 struct op_cursor *expression)
{
	struct list_entry entry = { .base = lists->base_address };
	enum op_location_kind kind = OP_AT_NOWHERE;
	struct op_cursor in = lists->lists;

	op_cursor_take(&in, offset);
	for (unsigned i = 0; i < MAX_LIST_ENTRIES; i++) {
		entry.expression.left = 0;
		if (!(lists->version < 5 ? read_old_entry(&in, &entry)
					 : read_entry(lists, &in, &entry)))
			break;
		if (!entry.expression.left)
			continue;
		if (entry.start >= address && entry.start <= body) {
			*expression = entry.expression;
			return OP_AT_PLACES;
		}
		if (kind == OP_AT_NOWHERE)
			*expression = entry.expression;
		kind = OP_AT_LATER;
	}
	return kind;
}

static uint64_t list_offset(const struct op_location_lists *lists, Dwarf_Attribute *attribute)
{
	struct op_cursor table = lists->lists;
	Dwarf_Word number;

	/* Under its own name, libdw would look for the section. */
	attribute->code = DW_AT_byte_size;
	if (attribute->form == DW_FORM_sec_offset)
		attribute->form = lists->offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4;
	if (dwarf_formudata(attribute, &number))
		return UINT64_MAX;
	if (attribute->form != DW_FORM_loclistx)
		return number;
	op_cursor_take(&table, lists->offsets);
	op_cursor_take(&table, op_mul_saturated(number, lists->offset_size));
	number = op_cursor_le(&table, lists->offset_size);
	return table.failed ? UINT64_MAX : op_add_saturated(lists->offsets, number);
}

static bool argument_register(uint64_t number, struct op_place *place)
{
	static const uint8_t numbers[OP_INTEGER_REGISTERS] = { 5, 4, 1, 2, 8, 9 };
	const uint8_t *found =
		number < DWARF_XMM0 ? memchr(numbers, (int)number, sizeof(numbers)) : NULL;

	*place = found ? (struct op_place){ OP_IN_INTEGER, (uint32_t)(found - numbers) }
		       : (struct op_place){ OP_IN_VECTOR, (uint32_t)(number - DWARF_XMM0) };
	return found || (number >= DWARF_XMM0 && number < DWARF_XMM0 + OP_VECTOR_REGISTERS);
}

static bool take_operation(struct op_cursor *in, uint8_t operation)
{
	return in->left && *in->at == operation && op_cursor_take(in, 1);
}

static bool take_register(struct op_cursor *in, struct op_place *place)
{
	uint64_t operation = op_cursor_le(in, 1);

	return operation >= DW_OP_reg0 && operation <= DW_OP_reg31 &&
	       argument_register(operation - DW_OP_reg0, place);
}

static struct op_entry_location in_registers(struct op_cursor in)
{
	struct op_entry_location location = { .kind = OP_AT_DERIVED, .count = 1 };

	if (!take_register(&in, &location.places[0]))
		return (struct op_entry_location){ .kind = OP_AT_LATER };
	if (take_operation(&in, DW_OP_piece)) {
		if (op_cursor_varint(&in) != 8 || !take_register(&in, &location.places[1]) ||
		    !take_operation(&in, DW_OP_piece) || op_cursor_varint(&in) > 8)
			return location;
		location.count = 2;
	}
	if (!in.left && !in.failed)
		location.kind = OP_AT_PLACES;
	return location;
}

static struct op_entry_location in_frame(Dwarf_Die *function, struct op_cursor in)
{
	int64_t offset = op_cursor_signed_varint(&in), first = -1;
	Dwarf_Attribute attribute;
	Dwarf_Block base;

	if (!dwarf_formblock(dwarf_attr(function, DW_AT_frame_base, &attribute), &base) &&
	    base.length == 1)
		first = *base.data == DW_OP_call_frame_cfa     ? 0
			: *base.data == DW_OP_reg0 + DWARF_RBP ? 16
							       : -1;
	if (first < 0 || offset < first || offset > MAX_STACK_OFFSET || in.left || in.failed)
		return (struct op_entry_location){ .kind = OP_AT_HOME };
	return (struct op_entry_location){ .kind = OP_AT_STACK,
					   .count = 1,
					   .places = {
						   { OP_IN_STACK, (uint32_t)(offset - first) } } };
}

static struct op_entry_location as_constant(uint64_t operation, struct op_cursor in)
{
	struct op_entry_location location = { .kind = OP_AT_CONSTANT };

	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
		location.constant = operation - DW_OP_lit0;
	} else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
		unsigned size = 1U << (operation - DW_OP_const1u) / 2;

		location.constant = op_signed_bits(op_cursor_le(&in, size),
						   (operation - DW_OP_const1u) % 2 ? 8 * size : 0);
	} else {
		location.kind = OP_AT_NOWHERE;
	}
	if (!take_operation(&in, DW_OP_stack_value) || in.left)
		location.kind = OP_AT_NOWHERE;
	return location;
}

static struct op_entry_location interpret(Dwarf_Die *function, struct op_cursor expression,
					  bool is_everywhere)
{
	struct op_entry_location location = { .count = 1 };
	struct op_cursor in = expression;
	uint64_t operation = op_cursor_le(&in, 1);

	if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31)
		return in_registers(expression);
	if (operation == DW_OP_fbreg)
		return in_frame(function, in);
	if (operation < DW_OP_breg0 || operation > DW_OP_breg31)
		return is_everywhere ? as_constant(operation, in) : (struct op_entry_location){ 0 };
	if (!argument_register(operation - DW_OP_breg0, location.places))
		location = (struct op_entry_location){ .kind = OP_AT_HOME };
	else
		location.kind =
			op_cursor_signed_varint(&in) || in.left ? OP_AT_DERIVED : OP_AT_INDIRECT;
	return location;
}

static struct op_entry_location constant_value(Dwarf_Die *parameter)
{
	struct op_entry_location location = { .kind = OP_AT_CONSTANT };
	Dwarf_Attribute attribute;

	if (dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute),
			    &location.constant))
		location.kind = OP_AT_NOWHERE;
	return location;
}

struct op_entry_location op_entry_location(const struct op_location_lists *lists,
					   Dwarf_Die *function, Dwarf_Die *parameter,
					   uint64_t address, uint64_t body)
{
	struct op_cursor expression = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	if (!dwarf_attr(parameter, DW_AT_location, &attribute))
		return constant_value(parameter);
	if (!dwarf_formblock(&attribute, &block))
		return interpret(function, op_cursor_over(block.data, block.length), true);
	enum op_location_kind kind =
		search_list(lists, list_offset(lists, &attribute), address, body, &expression);

	struct op_entry_location location = interpret(function, expression, false);

	/* LLVM names a place in the caller's frame only once the prologue has set up its own. */
	return kind != OP_AT_LATER || location.kind == OP_AT_STACK
		       ? location
		       : (struct op_entry_location){ .kind = kind };
}
