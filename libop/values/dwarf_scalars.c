// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/values/dwarf_scalars.h"

#include <dwarf.h>

enum {
	MAX_QUALIFIERS = 64,
	STD_STRING_SIZE = 32,
};

bool op_dwarf_peel(Dwarf_Die *owner, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	if (!dwarf_attr_integrate(owner, DW_AT_type, &attribute))
		return false;
	for (unsigned i = 0; i < MAX_QUALIFIERS && dwarf_formref_die(&attribute, type); i++) {
		switch (dwarf_tag(type)) {
		case DW_TAG_typedef:
		case DW_TAG_const_type:
		case DW_TAG_volatile_type:
		case DW_TAG_restrict_type:
		case DW_TAG_atomic_type:
			if (!dwarf_attr(type, DW_AT_type, &attribute))
				return false;
			break;
		default:
			if (!dwarf_attr(type, DW_AT_signature, &attribute))
				return true;
		}
	}
	return false;
}

const char *op_dwarf_name(Dwarf_Die *entry)
{
	return dwarf_diename(entry) ?: "";
}

/* The older string of libstdc++ and that of libc++ have the same name, and other layouts. */
bool op_dwarf_is_std_string(const struct op_dwarf_types *types, Dwarf_Die *type)
{
	return op_starts_with(op_dwarf_name(type),
			      "basic_string<char, std::char_traits<char>, std::allocator<char>") &&
	       (op_entry_number(type, DW_AT_byte_size, 0) == STD_STRING_SIZE ||
		op_map_find(&types->functions->std_strings, (uintptr_t)type->addr));
}

static bool base_scalar(Dwarf_Die *type, struct op_scalar *scalar)
{
	uint64_t size = op_entry_number(type, DW_AT_byte_size, 0);
	bool is_char = strcmp(op_dwarf_name(type), "char") == 0;

	if (!size || size > 16 || (size & (size - 1)))
		return false;
	*scalar = (struct op_scalar){ .kind = OP_CAPTURE_BITS, .size = (uint8_t)size };
	switch (op_entry_number(type, DW_AT_encoding, 0)) {
	case DW_ATE_boolean:
		scalar->style = OP_STYLE_BOOLEAN;
		return true;
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		scalar->style = is_char ? OP_STYLE_CHARACTER : OP_STYLE_SIGNED;
		return true;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
		scalar->style = is_char ? OP_STYLE_CHARACTER : OP_STYLE_UNSIGNED;
		return true;
	case DW_ATE_UTF:
		scalar->style = OP_STYLE_CHARACTER;
		return true;
	case DW_ATE_float:
		scalar->style = OP_STYLE_FLOAT;
		if (size == 16 && !strstr(op_dwarf_name(type), "128"))
			scalar->size = OP_X87_SIZE;
		return true;
	default:
		return false;
	}
}

struct enumerator {
	uint64_t value;
	const char *name;
};

struct enumerators {
	struct enumerator *at;
	size_t len, cap;
};

/* Whether they are meant to be combined. A run such as 0, 1, 2 only looks so. */
static bool are_flags(const struct enumerators *list)
{
	uint64_t single = 0, all = 0, highest = 0;
	size_t mixed = 0;
	bool has_zero = false;

	op_vec_each(each, list) {
		bool is_mixed = each->value & (each->value - 1);

		single |= is_mixed ? 0 : each->value;
		mixed += is_mixed;
		all |= each->value;
		highest = OP_MAX(highest, each->value);
		has_zero |= !each->value;
	}
	size_t bits = (size_t)__builtin_popcountll(single);

	if (highest == 2 && has_zero)
		return false;
	return bits >= 2 && mixed < bits && (all == single || bits >= 4) &&
	       (highest <= 2 || highest > bits + mixed);
}

static uint32_t enum_names(struct op_dwarf_types *types, Dwarf_Die *type, unsigned size)
{
	op_auto_buf struct op_buf names = { 0 };
	struct enumerators list = { 0 };
	Dwarf_Die child;

	for (int end = dwarf_child(type, &child); !end && list.len < OP_SHAPE_MAX_NAMES - 64;
	     end = dwarf_siblingof(&child, &child)) {
		struct enumerator each = { .name = op_dwarf_name(&child) };
		Dwarf_Attribute attribute;

		if (dwarf_tag(&child) != DW_TAG_enumerator || !*each.name ||
		    dwarf_formudata(dwarf_attr(&child, DW_AT_const_value, &attribute), &each.value))
			continue;
		each.value &= UINT64_MAX >> (64 - 8 * size);
		types->failed |= op_vec_push(&list, each) != 0;
	}
	bool flags = are_flags(&list);

	op_vec_each(each, &list)
		if (!flags || !each->value || (each->value & (each->value - 1)))
			op_names_add(&names, each->value, 0, each->name);
	op_vec_each(each, &list)
		if (flags && each->value && !(each->value & (each->value - 1)))
			op_names_add(&names, each->value, each->value, each->name);
	uint32_t shape = list.len ? op_shape_of_names(types->shapes, &names) : 0;

	types->failed |= list.len && !shape;
	op_vec_free(&list);
	return shape;
}

static bool enum_scalar(struct op_dwarf_types *types, Dwarf_Die *type, struct op_scalar *scalar)
{
	uint64_t size = op_entry_number(type, DW_AT_byte_size, 0);
	Dwarf_Die base;

	if (!op_dwarf_peel(type, &base) || !base_scalar(&base, scalar))
		*scalar = (struct op_scalar){ OP_CAPTURE_BITS, OP_STYLE_SIGNED,
					      (uint8_t)(size <= 8 ? size : 0), 0 };
	if (!scalar->size || scalar->size > 8)
		return scalar->size;
	struct op_map_slot *slot = op_map_put(&types->enums, (uintptr_t)type->addr);

	types->failed |= !slot;
	if (slot && !slot->number)
		slot->number = 1 + (uint64_t)enum_names(types, type, scalar->size);
	scalar->names = slot ? (uint32_t)(slot->number - 1) : 0;
	return true;
}

static enum op_capture_kind pointer_kind(const struct op_dwarf_types *types, Dwarf_Die *type)
{
	Dwarf_Die target;

	if (!op_dwarf_peel(type, &target))
		return OP_CAPTURE_POINTER;
	if (dwarf_tag(type) == DW_TAG_pointer_type && dwarf_tag(&target) == DW_TAG_base_type &&
	    dwarf_bytesize(&target) == 1 && strcmp(op_dwarf_name(&target), "char") == 0)
		return OP_CAPTURE_STRING;
	return op_dwarf_is_std_string(types, &target) ? OP_CAPTURE_STD_STRING : OP_CAPTURE_POINTER;
}

bool op_dwarf_scalar(struct op_dwarf_types *types, Dwarf_Die *type, struct op_scalar *scalar)
{
	Dwarf_Die target;

	switch (dwarf_tag(type)) {
	case DW_TAG_base_type:
		return base_scalar(type, scalar);
	case DW_TAG_enumeration_type:
		return enum_scalar(types, type, scalar);
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		*scalar = (struct op_scalar){ .kind = pointer_kind(types, type), .size = 8 };
		return true;
	case DW_TAG_unspecified_type:
		*scalar = (struct op_scalar){ .kind = OP_CAPTURE_POINTER, .size = 8 };
		return strstr(op_dwarf_name(type), "nullptr");
	case DW_TAG_ptr_to_member_type:
		*scalar = (struct op_scalar){ OP_CAPTURE_BITS, OP_STYLE_SIGNED, 8, 0 };
		return op_dwarf_peel(type, &target) && dwarf_tag(&target) != DW_TAG_subroutine_type;
	default:
		return false;
	}
}
