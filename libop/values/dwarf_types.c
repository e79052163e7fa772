// SPDX-License-Identifier: GPL-2.0-or-later
/* The classification of the System V ABI, and the rule of the Itanium C++ ABI on references. */
#include "libop/values/dwarf_types.h"

#include <dwarf.h>

#include "libop/values/dwarf_scalars.h"

enum {
	MAX_STEPS = 20000, /* entries that are read for one type */
	MAX_SIZE = 1 << 20,
	IN_REGISTERS = 16, /* at most so many bytes */
};

struct part {
	Dwarf_Die type;
	uint64_t offset;
	bool is_bit_field;
};

/* Takes a type apart, down to its scalars. */
struct survey {
	struct op_dwarf_types *types;
	struct op_type *type;
	OP_VEC(struct part) pending;
	unsigned steps, scalars, long_doubles;
	bool fills_vector; /* a part takes a whole vector register */
	bool is_unknown, is_opaque, is_misaligned, needs_reference;
	bool may_need_reference, has_bit_field;
	bool is_gcc_cxx;
	bool trusts_trivial; /* the compiler has said that it is passed by value */
};

static void push(struct survey *survey, struct part part)
{
	survey->types->failed |= op_vec_push(&survey->pending, part) != 0;
}

static bool step(struct survey *survey)
{
	survey->is_unknown |= ++survey->steps > MAX_STEPS;
	return !survey->is_unknown && !survey->needs_reference;
}

static void occupy(struct survey *survey, uint64_t offset, uint64_t size, enum op_eightbyte class)
{
	struct op_type *type = survey->type;

	survey->scalars++;
	for (uint64_t i = offset / 8; i < 2 && 8 * i < offset + size; i++)
		type->eightbytes[i] = OP_MAX(type->eightbytes[i], class);
}

static void align(struct survey *survey, uint64_t offset, uint64_t alignment)
{
	survey->is_misaligned |= offset % alignment;
	survey->type->alignment = OP_MAX(survey->type->alignment, alignment);
}

static void add_scalar(struct survey *survey, struct op_scalar scalar, uint64_t offset)
{
	bool is_float = scalar.style == OP_STYLE_FLOAT;
	struct op_type *type = survey->type;

	align(survey, offset, scalar.size == OP_X87_SIZE ? 16 : scalar.size);
	survey->long_doubles += scalar.size == OP_X87_SIZE;
	survey->fills_vector |= is_float && scalar.size == 16;
	occupy(survey, offset, is_float ? 1 : scalar.size,
	       is_float ? OP_EIGHTBYTE_VECTOR : OP_EIGHTBYTE_INTEGER);
	if (is_float && scalar.size == 2)
		survey->is_opaque = true;
	if (type->field_count == OP_MAX_FIELDS || offset + scalar.size > type->size)
		survey->is_opaque = true;
	else
		type->fields[type->field_count++] = (struct op_field){ scalar, (uint32_t)offset };
}

static void add_complex(struct survey *survey, struct part *part)
{
	uint64_t size = op_entry_number(&part->type, DW_AT_byte_size, 0);
	struct op_scalar half = { OP_CAPTURE_BITS, OP_STYLE_FLOAT,
				  (uint8_t)(size == 32 ? OP_X87_SIZE : size / 2), 0 };

	if (op_entry_number(&part->type, DW_AT_encoding, 0) != DW_ATE_complex_float ||
	    (size != 8 && size != 16 && size != 32) || strstr(op_dwarf_name(&part->type), "128")) {
		/* Rust's () is a base type. */
		survey->is_unknown |= size != 0;
		return;
	}
	add_scalar(survey, half, part->offset);
	add_scalar(survey, half, part->offset + size / 2);
}

/* UINT64_MAX if it is unknown. libdw's own function recurses, and knows no pointers to members. */
static uint64_t plain_size(struct op_dwarf_types *types, Dwarf_Die *type)
{
	struct op_scalar scalar;

	if (dwarf_hasattr(type, DW_AT_byte_size))
		return op_entry_number(type, DW_AT_byte_size, UINT64_MAX);
	if (op_dwarf_scalar(types, type, &scalar))
		return scalar.size;
	return dwarf_tag(type) == DW_TAG_ptr_to_member_type ? 16 : UINT64_MAX;
}

static uint64_t element_count(struct survey *survey, Dwarf_Die *array)
{
	uint64_t count = 1;
	Dwarf_Die range;

	for (int end = dwarf_child(array, &range); !end && step(survey);
	     end = dwarf_siblingof(&range, &range))
		count = op_mul_saturated(
			count, op_entry_number(
				       &range, DW_AT_count,
				       op_entry_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1));
	return count;
}

static void add_vector(struct survey *survey, uint64_t offset, uint64_t size)
{
	/* The place of a wider one depends on the compiler's options. */
	if (size != 8 && size != 16) {
		survey->is_unknown = true;
		return;
	}
	survey->fills_vector |= size == 16;
	align(survey, offset, size);
	occupy(survey, offset, 1, OP_EIGHTBYTE_VECTOR);
}

static void add_array(struct survey *survey, struct part *part)
{
	Dwarf_Die array, element = part->type;
	uint64_t count = 1;

	survey->is_opaque = true;
	do {
		array = element;
		count = op_mul_saturated(count, element_count(survey, &array));
		survey->is_unknown |= !op_dwarf_peel(&array, &element);
	} while (step(survey) && dwarf_tag(&element) == DW_TAG_array_type &&
		 !dwarf_hasattr(&element, DW_AT_GNU_vector));
	if (!step(survey))
		return;
	uint64_t size = plain_size(survey->types, &element);

	if (dwarf_hasattr(&array, DW_AT_GNU_vector)) {
		add_vector(survey, part->offset, op_mul_saturated(count, size));
		return;
	}
	/* In memory, only the alignment and the constructors of the elements matter. */
	if (survey->type->size > IN_REGISTERS)
		count = OP_MIN(count, 1);
	survey->is_unknown |= count > 1 && size > IN_REGISTERS;
	for (uint64_t i = 0; i < OP_MIN(count, IN_REGISTERS); i++)
		push(survey, (struct part){ element, part->offset + i * size, false });
}

static void add_member(struct survey *survey, Dwarf_Die *member, uint64_t base)
{
	uint64_t offset = op_entry_number(member, DW_AT_data_member_location,
					  op_entry_number(member, DW_AT_data_bit_offset, 0) / 8);
	struct part part = { .offset = base + offset,
			     .is_bit_field = dwarf_hasattr(member, DW_AT_bit_size) };

	if (dwarf_hasattr(member, DW_AT_declaration))
		return; /* static */
	align(survey, 0, op_entry_number(member, DW_AT_alignment, 1) ?: 1);
	if (op_dwarf_peel(member, &part.type) && part.offset <= MAX_SIZE)
		push(survey, part);
	else
		survey->is_unknown = true;
}

/* The tag of the reference, if a method's first argument is a reference to its own class; or 0. */
static int own_reference(struct survey *survey, Dwarf_Die *method, const char *class_name,
			 bool *has_more)
{
	Dwarf_Die parameter, reference, target;
	int tag = 0;

	for (int end = dwarf_child(method, &parameter); !end && step(survey);
	     end = dwarf_siblingof(&parameter, &parameter)) {
		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
		    dwarf_hasattr(&parameter, DW_AT_artificial))
			continue;
		*has_more = tag;
		if (tag)
			break;
		if (!op_dwarf_peel(&parameter, &reference) || !op_dwarf_peel(&reference, &target) ||
		    strcmp(op_dwarf_name(&target), class_name) != 0)
			return 0;
		tag = dwarf_tag(&reference);
	}
	return tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type ? tag : 0;
}

struct copying {
	bool has_usable, lacks_implicit;
	bool has_longer; /* which copies if its other arguments have defaults; DWARF does not say */
};

/* GCC does not say how a class is passed, so it has to follow from the special members. */
static void judge_method(struct survey *survey, Dwarf_Die *method, const char *class_name,
			 struct copying *copying)
{
	const char *name = op_dwarf_name(method);
	size_t length = strcspn(class_name, "<");
	bool is_deleted = dwarf_hasattr(method, DW_AT_deleted);
	bool is_provided = !is_deleted && !dwarf_hasattr(method, DW_AT_artificial) &&
			   op_entry_number(method, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class;
	bool has_more = false;

	if (*name == '~') {
		survey->needs_reference |= is_provided;
	} else if (length && strncmp(name, class_name, length) == 0 && !name[length] &&
		   own_reference(survey, method, class_name, &has_more)) {
		survey->needs_reference |= is_provided && !has_more;
		copying->has_usable |= !is_deleted && !has_more;
		copying->lacks_implicit |= is_deleted && !has_more;
		copying->has_longer |= has_more;
	} else if (strcmp(name, "operator=") == 0 && !dwarf_hasattr(method, DW_AT_artificial)) {
		copying->lacks_implicit |= own_reference(survey, method, class_name, &has_more) ==
					   DW_TAG_rvalue_reference_type;
	}
}

static void add_class(struct survey *survey, struct part *part)
{
	uint64_t convention = op_entry_number(&part->type, DW_AT_calling_convention, 0);
	const char *name = op_dwarf_name(&part->type);
	struct copying copying = { 0 };
	Dwarf_Die child;

	survey->trusts_trivial |= convention == DW_CC_pass_by_value;
	if (op_dwarf_is_std_string(survey->types, &part->type) ||
	    convention == DW_CC_pass_by_reference) {
		survey->needs_reference = true;
		return;
	}
	if (dwarf_hasattr(&part->type, DW_AT_declaration)) {
		/* GCC leaves out a class only if its virtual table is in another unit. */
		survey->needs_reference = survey->is_gcc_cxx;
		survey->is_unknown = true;
		return;
	}
	align(survey, 0, op_entry_number(&part->type, DW_AT_alignment, 1) ?: 1);
	survey->is_opaque |= dwarf_tag(&part->type) == DW_TAG_union_type;
	for (int end = dwarf_child(&part->type, &child); !end && step(survey);
	     end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (op_entry_number(&child, DW_AT_virtuality, 0))
			survey->needs_reference = true;
		else if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
			add_member(survey, &child, part->offset);
		else if (tag == DW_TAG_subprogram && !survey->trusts_trivial)
			judge_method(survey, &child, name, &copying);
		else if (tag == DW_TAG_variant_part)
			survey->is_opaque = true;
	}
	survey->needs_reference |=
		copying.lacks_implicit && !copying.has_usable && !survey->is_unknown;
	survey->may_need_reference |= copying.has_longer && !copying.has_usable;
}

static void add_part(struct survey *survey, struct part *part)
{
	struct op_scalar scalar;

	if (part->is_bit_field) {
		survey->is_opaque = survey->has_bit_field = true;
		occupy(survey, part->offset, 1, OP_EIGHTBYTE_INTEGER);
		return;
	}
	if (op_dwarf_scalar(survey->types, &part->type, &scalar)) {
		add_scalar(survey, scalar, part->offset);
		return;
	}
	switch (dwarf_tag(&part->type)) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		add_class(survey, part);
		break;
	case DW_TAG_array_type:
		add_array(survey, part);
		break;
	case DW_TAG_base_type:
		add_complex(survey, part);
		break;
	case DW_TAG_ptr_to_member_type:
		add_scalar(survey, (struct op_scalar){ .kind = OP_CAPTURE_POINTER, .size = 8 },
			   part->offset);
		add_scalar(survey, (struct op_scalar){ OP_CAPTURE_BITS, OP_STYLE_SIGNED, 8, 0 },
			   part->offset + 8);
		break;
	default:
		survey->is_unknown = true;
	}
}

static enum op_passing passing_of(const struct survey *survey, Dwarf_Die *entry)
{
	uint64_t size = survey->type->size;

	if (survey->needs_reference)
		return OP_PASSED_BY_REFERENCE;
	if (survey->is_unknown || size > MAX_SIZE || survey->type->alignment > MAX_SIZE)
		return OP_PASSED_SOMEHOW;
	if (survey->long_doubles && survey->long_doubles == survey->scalars &&
	    (size == 16 || dwarf_tag(entry) == DW_TAG_base_type))
		return OP_PASSED_AS_X87;
	if (size > IN_REGISTERS || survey->is_misaligned)
		return OP_PASSED_IN_MEMORY;
	/* What is left of these is in unions, whose rules are not worth following. */
	if (survey->long_doubles || (survey->fills_vector && survey->scalars > 1))
		return OP_PASSED_SOMEHOW;
	return OP_PASSED_IN_REGISTERS;
}

static enum op_type_form form_of(const struct survey *survey, Dwarf_Die *entry)
{
	const struct op_type *type = survey->type;
	const char *name = op_dwarf_name(entry);
	struct op_scalar scalar;

	if (op_dwarf_is_std_string(survey->types, entry))
		return OP_FORM_STD_STRING;
	if (survey->is_opaque || survey->is_unknown || survey->needs_reference ||
	    survey->is_misaligned)
		return OP_FORM_OPAQUE;
	if (type->field_count == 1 && op_dwarf_scalar(survey->types, entry, &scalar))
		return OP_FORM_SCALAR;
	if (type->field_count != 2 || type->size != 16 || type->fields[0].scalar.size != 8 ||
	    type->fields[1].scalar.size != 8)
		return OP_FORM_FIELDS;
	if (strcmp(name, "&str") == 0 || strcmp(name, "&mut str") == 0 ||
	    op_starts_with(name, "basic_string_view<char,"))
		return OP_FORM_TEXT;
	return *name == '&' || *name == '*' ? OP_FORM_SLICE : OP_FORM_FIELDS;
}

static int compare_fields(const void *left, const void *right)
{
	const struct op_field *a = left, *b = right;

	return OP_COMPARE(a->offset, b->offset);
}

static void survey_type(struct op_dwarf_types *types, const struct op_dwarf_unit *unit,
			Dwarf_Die *entry, struct op_type *type)
{
	struct survey survey = { types, type, .is_gcc_cxx = !unit->is_llvm && !unit->is_c };
	Dwarf_Die element;

	/* An array is passed by value in Rust, and as a vector. */
	if (dwarf_tag(entry) == DW_TAG_array_type && op_dwarf_peel(entry, &element))
		type->size = op_mul_saturated(element_count(&survey, entry),
					      plain_size(types, &element));
	else
		type->size = plain_size(types, entry);
	type->alignment = 1;
	push(&survey, (struct part){ .type = *entry });
	while (survey.pending.len && step(&survey)) {
		struct part part = survey.pending.at[--survey.pending.len];

		add_part(&survey, &part);
	}
	op_vec_free(&survey.pending);
	survey.is_unknown |= survey.may_need_reference;
	if (type->size % type->alignment)
		type->alignment = 1; /* packed */
	/* A packed bit-field may reach into the second eightbyte. */
	if (survey.has_bit_field && type->size > 8 && type->alignment < 16 && !type->eightbytes[1])
		type->eightbytes[1] = OP_EIGHTBYTE_INTEGER;
	qsort(type->fields, type->field_count, sizeof(*type->fields), compare_fields);
	type->passing = passing_of(&survey, entry);
	type->form = form_of(&survey, entry);
}

/* A chain of typedefs may end in void. */
static bool is_void(Dwarf_Die *owner)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type = *owner;

	for (unsigned i = 0; i < 8; i++) {
		if (!dwarf_attr_integrate(&type, DW_AT_type, &attribute))
			return !i || dwarf_tag(&type) == DW_TAG_typedef ||
			       dwarf_tag(&type) == DW_TAG_const_type;
		if (!dwarf_formref_die(&attribute, &type))
			break;
	}
	return false;
}

bool op_dwarf_type_of(struct op_dwarf_types *types, const struct op_dwarf_unit *unit,
		      Dwarf_Die *owner, struct op_type *type)
{
	Dwarf_Die entry;

	*type = (struct op_type){ .size = UINT64_MAX };
	if (!op_dwarf_peel(owner, &entry))
		return !is_void(owner);
	/* If a result is declared "auto", the definition gives its type unless that is void.
	 */
	if (dwarf_tag(owner) == DW_TAG_subprogram && dwarf_tag(&entry) == DW_TAG_unspecified_type &&
	    !dwarf_hasattr(owner, DW_AT_type) && strcmp(op_dwarf_name(&entry), "auto") == 0)
		return false;
	struct op_map_slot *slot = op_map_put(&types->known, (uintptr_t)entry.addr);

	if (slot && slot->number) {
		*type = types->types.at[slot->number - 1];
		return true;
	}
	survey_type(types, unit, &entry, type);
	if (slot && !op_vec_push(&types->types, *type))
		slot->number = types->types.len;
	else
		types->failed = true;
	return true;
}

void op_dwarf_types_free(struct op_dwarf_types *types)
{
	op_map_free(&types->known);
	op_map_free(&types->enums);
	op_vec_free(&types->types);
	types->failed = false;
}
