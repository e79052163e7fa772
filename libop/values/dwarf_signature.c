// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * There are two witnesses to the place of an argument: the ABI, and its location in DWARF.
 *
 * GCC keeps to the ABI except in clones, which it renames. LLVM changes internal functions in
 * place, before version 15 without a mark, and its callers pass garbage for an argument that the
 * function never reads. So for LLVM the ABI counts only as far as the locations bear it out.
 */
#include "libop/values/dwarf_signature.h"

#include <dwarf.h>

#include "libop/image/demangle.h"
#include "libop/values/dwarf_scalars.h"

enum {
	MAX_PARAMETERS = 64,
	MAX_CHILDREN = 4096,
	MAX_STACK = 1 << 20,
	/* From 1.84 on, a result is in registers just if it has at most 16 bytes. */
	RUST_SETTLED_RESULTS = 84,
};

/* The registers of the two eightbytes; or, in the first, the start on the stack or a reference. */
struct placing {
	bool is_known;
	struct op_place places[2];
};

struct parameter {
	Dwarf_Die entry;
	struct op_type type;
	struct op_entry_location location;
	struct placing by_abi;
};

struct entries {
	Dwarf_Die at[MAX_PARAMETERS];
	size_t len;
	bool is_cut;
};

struct signature {
	struct op_dwarf_types *types;
	struct op_dwarf_function *function;
	const struct op_dwarf_unit *unit;
	struct parameter parameters[MAX_PARAMETERS];
	size_t count;
	bool is_cut;
	bool has_entry_locations; /* those in memory are not just where the prologue puts things */

	/* What the arguments so far have taken. */
	uint32_t integers, vectors;
	uint64_t stack;
	bool is_lost;
};

static bool has_flag(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	return !dwarf_formflag(dwarf_attr_integrate(entry, name, &attribute), &flag) && flag;
}

static bool origin_of(Dwarf_Die *entry, Dwarf_Die *origin)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &attribute), origin);
}

static void note_parameter(struct entries *entries, Dwarf_Die *entry)
{
	if (dwarf_tag(entry) != DW_TAG_formal_parameter)
		return;
	if (entries->len == MAX_PARAMETERS)
		entries->is_cut = true;
	else
		entries->at[entries->len++] = *entry;
}

static void list_parameters(Dwarf_Die *function, struct entries *entries)
{
	Dwarf_Die child, member;
	unsigned seen = 0;

	for (int end = dwarf_child(function, &child); !end && seen++ < MAX_CHILDREN;
	     end = dwarf_siblingof(&child, &child)) {
		note_parameter(entries, &child);
		if (dwarf_tag(&child) != DW_TAG_GNU_formal_parameter_pack)
			continue;
		for (int last = dwarf_child(&child, &member); !last && seen++ < MAX_CHILDREN;
		     last = dwarf_siblingof(&member, &member))
			note_parameter(entries, &member);
	}
}

static void add_parameter(struct signature *signature, Dwarf_Die *entry, bool is_concrete)
{
	struct op_dwarf_function *function = signature->function;

	if (signature->count == MAX_PARAMETERS) {
		signature->is_cut = true;
		return;
	}
	struct parameter *parameter = &signature->parameters[signature->count++];
	struct op_scalar *scalar = &parameter->type.fields[0].scalar;

	parameter->entry = *entry;
	op_dwarf_type_of(signature->types, signature->unit, entry, &parameter->type);
	if (is_concrete)
		parameter->location = op_entry_location(&signature->unit->lists, &function->entry,
							entry, function->address, function->body);
	if (parameter->type.form != OP_FORM_SCALAR)
		return;
	/* A constructor's string is not there yet. */
	if (scalar->kind == OP_CAPTURE_STD_STRING && has_flag(entry, DW_AT_artificial))
		scalar->kind = OP_CAPTURE_POINTER;
	if (scalar->style == OP_STYLE_FLOAT && scalar->size == 4 && signature->unit->is_c &&
	    !has_flag(&function->entry, DW_AT_prototyped))
		parameter->type.size = scalar->size = 8;
}

/* The index of the entry whose origin is `abstract`, or with NULL of the first that has none. */
static size_t find_instance(struct entries *concrete, const Dwarf_Die *abstract)
{
	Dwarf_Die origin;
	size_t i = 0;

	for (; i < concrete->len; i++)
		if (concrete->at[i].addr && (origin_of(&concrete->at[i], &origin)
						     ? abstract && origin.addr == abstract->addr
						     : !abstract))
			break;
	return i;
}

/* An instance may lack parameters or reorder them, so the order is that of its origin. */
static void gather_parameters(struct signature *signature)
{
	struct entries concrete = { 0 }, abstract = { 0 };
	Dwarf_Die origin;

	list_parameters(&signature->function->entry, &concrete);
	if (origin_of(&signature->function->entry, &origin))
		list_parameters(&origin, &abstract);
	signature->is_cut = concrete.is_cut || abstract.is_cut;
	for (size_t i = 0; i < abstract.len; i++) {
		const char *name = op_dwarf_name(&abstract.at[i]);
		size_t found = find_instance(&concrete, &abstract.at[i]);

		/* Only some variants of a constructor or destructor have these. */
		if (found == concrete.len &&
		    (strcmp(name, "__in_chrg") == 0 || strcmp(name, "__vtt_parm") == 0))
			continue;
		if (found == concrete.len)
			found = find_instance(&concrete, NULL);
		if (found == concrete.len) {
			add_parameter(signature, &abstract.at[i], false);
			continue;
		}
		add_parameter(signature, &concrete.at[found], true);
		concrete.at[found].addr = NULL;
	}
	for (size_t i = 0; i < concrete.len; i++)
		if (concrete.at[i].addr && (!abstract.len || !origin_of(&concrete.at[i], &origin)))
			add_parameter(signature, &concrete.at[i], true);
}

/* The count in a mangled name of C++, without "..." and `this`. 0 for any other name. */
static size_t mangled_parameters(struct op_dwarf_types *types, const char *name)
{
	OP_GUARD(op_pool_free) struct op_pool pool = { 0 };
	const char *text = op_demangle(&pool, name, OP_DEMANGLE_NORMAL);
	const char *end = text ? strrchr(text, ')') : NULL;
	size_t commas = 0, depth = 0;

	types->failed |= !text;
	for (const char *at = end; at && at > text; at--) {
		depth += strchr(")>]}", *at) != NULL;
		depth -= strchr("(<[{", *at) != NULL;
		commas += depth == 1 && *at == ',';
		if (!depth)
			return commas + (end[-1] != '(' && end[-1] != '.');
	}
	return 0;
}

/*
 * Without optimization, clang lists no class that is passed by reference and never used. Nothing
 * says which parameter that was.
 */
static void allow_for_unlisted(struct signature *signature, const char *name)
{
	size_t declared = mangled_parameters(signature->types, name), hidden = 0;

	while (hidden < signature->count &&
	       has_flag(&signature->parameters[hidden].entry, DW_AT_artificial))
		hidden++;
	if (hidden + declared <= signature->count)
		return;
	signature->count = OP_MIN(hidden + declared, MAX_PARAMETERS);
	for (size_t i = hidden; i < signature->count; i++)
		signature->parameters[i] = (struct parameter){ .type.size = UINT64_MAX };
}

/* What a closure of Rust's has captured is passed first, in some way, but is not listed. */
static bool is_closure(struct signature *signature)
{
	return *op_dwarf_name(&signature->function->entry) == '{';
}

static bool is_empty(const struct op_type *type)
{
	return type->passing == OP_PASSED_IN_REGISTERS && !type->eightbytes[0] &&
	       !type->eightbytes[1];
}

static bool is_pair(const struct op_type *type)
{
	return type->form == OP_FORM_TEXT || type->form == OP_FORM_SLICE;
}

/* Rust promises nothing. These cases have been the same in every release. */
static enum op_passing rust_passing(const struct op_type *type)
{
	if (!type->size || is_pair(type) || (type->form == OP_FORM_SCALAR && type->size <= 8))
		return OP_PASSED_IN_REGISTERS;
	return type->size > 16 && type->size != UINT64_MAX && type->alignment <= 8
		       ? OP_PASSED_BY_REFERENCE
		       : OP_PASSED_SOMEHOW;
}

static struct placing take_registers(const struct op_type *type, uint32_t *integers,
				     uint32_t *vectors)
{
	struct placing placing = { .is_known = true };

	for (size_t i = 0; i < 2; i++)
		if (type->eightbytes[i] == OP_EIGHTBYTE_INTEGER)
			placing.places[i] = (struct op_place){ OP_IN_INTEGER, (*integers)++ };
		else if (type->eightbytes[i] == OP_EIGHTBYTE_VECTOR)
			placing.places[i] = (struct op_place){ OP_IN_VECTOR, (*vectors)++ };
	return placing;
}

static struct placing place_by_abi(struct signature *signature, const struct op_type *type)
{
	static const struct op_type reference = { .passing = OP_PASSED_IN_REGISTERS,
						  .eightbytes = { OP_EIGHTBYTE_INTEGER },
						  .size = 8 };
	uint32_t integers = signature->integers, vectors = signature->vectors;

	if (type->passing == OP_PASSED_BY_REFERENCE)
		type = &reference;
	signature->is_lost |= type->passing == OP_PASSED_SOMEHOW;
	if (type->passing == OP_PASSED_IN_REGISTERS && !signature->is_lost) {
		struct placing placing = take_registers(type, &integers, &vectors);

		if (integers <= OP_INTEGER_REGISTERS && vectors <= OP_VECTOR_REGISTERS) {
			signature->integers = integers;
			signature->vectors = vectors;
			return placing;
		}
		/* LLVM may split these between a register and the stack, or align them less. */
		signature->is_lost |= signature->unit->is_llvm && type->eightbytes[1] &&
				      (type->form == OP_FORM_SCALAR || signature->unit->is_rust);
	}
	if (signature->is_lost)
		return (struct placing){ 0 };
	uint64_t alignment = OP_MAX(type->alignment, 8);
	uint64_t start = (signature->stack + alignment - 1) / alignment * alignment;

	signature->stack = start + (type->size + 7) / 8 * 8;
	signature->is_lost = signature->stack > MAX_STACK;
	return (struct placing){ !signature->is_lost, { { OP_IN_STACK, (uint32_t)start } } };
}

static bool same_place(struct op_place a, struct op_place b)
{
	return a.in == b.in && a.index == b.index;
}

enum verdict {
	SILENT,
	CONFIRMS,
	CONTRADICTS,
};

static enum verdict compare_witnesses(const struct parameter *parameter)
{
	const struct op_entry_location *location = &parameter->location;
	const struct op_place *places = parameter->by_abi.places;

	if (!parameter->by_abi.is_known)
		return SILENT;
	if (is_empty(&parameter->type))
		return CONFIRMS;
	switch (location->kind) {
	case OP_AT_HOME:
		return CONFIRMS;
	case OP_AT_PLACES:
	case OP_AT_STACK:
		return same_place(location->places[0], places[0]) ? CONFIRMS : CONTRADICTS;
	case OP_AT_INDIRECT:
	case OP_AT_DERIVED:
		/* Unoptimized code names a register that it loads only later. */
		return same_place(location->places[0], places[0]) ? CONFIRMS : SILENT;
	default:
		return SILENT;
	}
}

/* After "a = b" both are said to be in the register of b, and nothing tells which is which. */
static bool shares_place(const struct signature *signature, const struct parameter *parameter)
{
	for (size_t i = 0; i < signature->count; i++) {
		const struct parameter *other = &signature->parameters[i];

		if (other != parameter && other->location.count &&
		    same_place(other->location.places[0], parameter->location.places[0]))
			return true;
	}
	return false;
}

static struct placing place_by_location(const struct signature *signature,
					const struct parameter *parameter)
{
	const struct op_entry_location *location = &parameter->location;
	const struct op_type *type = &parameter->type;
	struct placing placing = { false, { location->places[0], location->places[1] } };

	if (type->passing == OP_PASSED_BY_REFERENCE)
		placing.is_known = location->kind == OP_AT_INDIRECT &&
				   signature->has_entry_locations &&
				   location->places[0].in == OP_IN_INTEGER;
	else if (location->kind == OP_AT_STACK)
		placing.is_known = signature->has_entry_locations &&
				   (!signature->unit->is_llvm || type->form == OP_FORM_SCALAR);
	else if (location->kind == OP_AT_PLACES && type->size <= 16 &&
		 type->passing != OP_PASSED_AS_X87)
		placing.is_known = location->count == (type->size + 7) / 8;
	placing.is_known &= !shares_place(signature, parameter);
	return placing;
}

/* False if the runtime cannot read it from there. */
static bool place_field(const struct op_field *field, const struct placing *placing,
			struct op_place *place, unsigned *skip)
{
	const struct op_place *places = placing->places;

	*place = places[0];
	*skip = 0;
	if (place->in == OP_IN_STACK || place->in == OP_IN_X87) {
		place->index += field->offset;
		return place->in == OP_IN_STACK || !field->offset;
	}
	if (field->offset >= 16)
		return false;
	*place = places[field->offset / 8];
	*skip = field->offset % 8;
	if (field->scalar.kind != OP_CAPTURE_BITS)
		return place->in == OP_IN_INTEGER && !*skip;
	if (*skip + field->scalar.size <= 8)
		return true;
	if (place->in == OP_IN_VECTOR)
		return !field->offset && field->scalar.style == OP_STYLE_FLOAT;
	return !field->offset &&
	       same_place(places[1], (struct op_place){ place->in, place->index + 1 });
}

static void add_opaque(struct op_value_list *list)
{
	op_value_list_mark(list, OP_STYLE_OPEN);
	op_value_list_mark(list, OP_STYLE_OMITTED);
	op_value_list_mark(list, OP_STYLE_CLOSE);
}

static void add_fields(struct op_value_list *list, const struct op_type *type,
		       const struct placing *placing)
{
	struct op_place places[OP_MAX_FIELDS] = { 0 };
	unsigned skips[OP_MAX_FIELDS] = { 0 };
	bool is_scalar = type->form == OP_FORM_SCALAR, is_readable = placing->is_known;

	for (unsigned i = 0; i < type->field_count; i++)
		is_readable &= place_field(&type->fields[i], placing, &places[i], &skips[i]);
	if (!is_readable && (is_scalar || type->form == OP_FORM_TEXT)) {
		op_value_list_mark(list, OP_STYLE_PLAIN);
	} else if (!is_readable && type->size) {
		add_opaque(list);
	} else if (type->form == OP_FORM_TEXT) {
		unsigned text = type->fields[0].scalar.kind == OP_CAPTURE_BITS;

		op_value_list_add(list,
				  (struct op_scalar){ OP_CAPTURE_BITS, OP_STYLE_LENGTH, 8, 0 },
				  places[!text], 0);
		op_value_list_add(list, (struct op_scalar){ .kind = OP_CAPTURE_STRING, .size = 8 },
				  places[text], 0);
	} else {
		if (!is_scalar)
			op_value_list_mark(list, OP_STYLE_OPEN);
		for (unsigned i = 0; i < type->field_count; i++)
			op_value_list_add(list, type->fields[i].scalar, places[i], skips[i]);
		if (!is_scalar)
			op_value_list_mark(list, OP_STYLE_CLOSE);
	}
}

static void add_value(struct op_value_list *list, const struct op_type *type,
		      const struct placing *placing)
{
	struct op_scalar string = { .kind = OP_CAPTURE_STD_STRING, .size = 8 };

	if (type->form == OP_FORM_STD_STRING && placing->is_known)
		op_value_list_add(list, string, placing->places[0], 0);
	else if (type->form == OP_FORM_STD_STRING ||
		 (type->size == UINT64_MAX && type->passing == OP_PASSED_SOMEHOW))
		op_value_list_mark(list, OP_STYLE_PLAIN);
	else if (type->form == OP_FORM_OPAQUE || type->passing == OP_PASSED_BY_REFERENCE)
		add_opaque(list);
	else
		add_fields(list, type, placing);
}

static unsigned capture_count(const struct op_type *type)
{
	return type->form == OP_FORM_OPAQUE
		       ? 1
		       : type->field_count + (type->size == 16 || !type->field_count);
}

/* GCC's constant holds for the whole of a clone. LLVM's may be that of a later assignment. */
static bool is_constant(const struct signature *signature, const struct parameter *parameter)
{
	const struct op_scalar *scalar = &parameter->type.fields[0].scalar;

	return parameter->location.kind == OP_AT_CONSTANT && !signature->unit->is_llvm &&
	       parameter->type.form == OP_FORM_SCALAR && scalar->size <= 8 &&
	       scalar->style != OP_STYLE_FLOAT && scalar->kind <= OP_CAPTURE_POINTER;
}

/* A structure has a location in memory even if its callers know that they need not fill it. */
static bool is_surely_passed(const struct parameter *parameter)
{
	return compare_witnesses(parameter) == CONFIRMS &&
	       (parameter->type.form == OP_FORM_SCALAR ||
		parameter->type.passing == OP_PASSED_BY_REFERENCE);
}

static void add_arguments(struct signature *signature, bool keeps_abi, bool is_internal,
			  struct op_value_list *list)
{
	bool is_llvm = signature->unit->is_llvm, has_gap = false;
	bool is_fixed = keeps_abi && !is_internal;

	for (size_t i = 0; i < signature->count; i++) {
		struct parameter *parameter = &signature->parameters[i];

		if (signature->unit->is_rust)
			parameter->type.passing = rust_passing(&parameter->type);
		parameter->by_abi = place_by_abi(signature, &parameter->type);
		enum verdict verdict = compare_witnesses(parameter);

		keeps_abi &= verdict != CONTRADICTS;
		has_gap |= verdict == SILENT;
	}
	bool needs_witness = is_llvm && signature->unit->is_optimized &&
			     signature->function->linkage != OP_LINKAGE_WEAK;

	keeps_abi &= !(needs_witness && is_internal && has_gap);
	for (size_t i = 0; i < signature->count; i++) {
		const struct parameter *parameter = &signature->parameters[i];
		struct placing placing = parameter->by_abi;

		if (!op_value_list_has_room(list, capture_count(&parameter->type)))
			return;
		if (is_llvm && is_fixed && compare_witnesses(parameter) == CONTRADICTS)
			placing.is_known = false; /* it has been assigned another argument */
		else if (!keeps_abi || !placing.is_known ||
			 (needs_witness && !is_surely_passed(parameter)))
			placing = place_by_location(signature, parameter);
		if (!placing.is_known && is_constant(signature, parameter))
			op_value_list_add_constant(list, parameter->type.fields[0].scalar,
						   parameter->location.constant);
		else
			add_value(list, &parameter->type, &placing);
	}
	if (signature->is_cut)
		op_value_list_has_room(list, OP_MAX_CAPTURES + 1);
}

/* Also takes the register of the hidden pointer, if the result needs one. */
static void add_result(struct signature *signature, bool is_kept, struct op_value_list *list)
{
	const struct op_dwarf_unit *unit = signature->unit;
	struct placing placing = { 0 };
	uint32_t integers = 0, vectors = 0;
	struct op_type type;

	if (!op_dwarf_type_of(signature->types, unit, &signature->function->entry, &type) ||
	    (unit->is_rust && !type.size))
		return;
	if (unit->is_rust)
		type.passing = rust_passing(&type);
	switch (type.passing) {
	case OP_PASSED_IN_REGISTERS:
		placing = take_registers(&type, &integers, &vectors);
		break;
	case OP_PASSED_AS_X87:
		placing = (struct placing){ true, { { OP_IN_X87, 0 } } };
		break;
	case OP_PASSED_IN_MEMORY:
	case OP_PASSED_BY_REFERENCE:
		signature->integers++;
		placing.is_known = type.form == OP_FORM_STD_STRING; /* rax has the pointer */
		break;
	default:
		signature->is_lost =
			!unit->is_rust ||
			type.size > (unit->rust_minor >= RUST_SETTLED_RESULTS ? 16 : 8);
	}
	placing.is_known &= is_kept;
	add_value(list, &type, &placing);
}

/* Suffixes that only keep names apart do not count. */
static bool is_clone(const char *name)
{
	static const char *const harmless[] = { ".lto_priv", ".localalias", ".llvm", ".__uniq",
						"._anon" };

	while ((name = strchr(name, '.'))) {
		bool is_harmless = name[1] >= '0' && name[1] <= '9';

		for (size_t i = 0; i < OP_COUNT(harmless); i++)
			is_harmless |= op_starts_with(name, harmless[i]);
		if (!is_harmless)
			return true;
		name++;
	}
	return false;
}

int op_dwarf_signature(struct op_dwarf_types *types, struct op_dwarf_function *function,
		       const char *name, struct op_value_list *arguments,
		       struct op_value_list *result)
{
	op_auto_free struct signature *signature = calloc(1, sizeof(*signature));
	const struct op_dwarf_unit *unit = function->unit;
	Dwarf_Word convention = DW_CC_normal;
	Dwarf_Attribute attribute;

	if (!signature)
		return -1;
	signature->types = types;
	signature->function = function;
	signature->unit = unit;
	dwarf_formudata(
		dwarf_attr_integrate(&function->entry, DW_AT_calling_convention, &attribute),
		&convention);
	/* Rust's older names have dots of their own. */
	bool keeps_abi = convention == DW_CC_normal && (unit->is_rust || !is_clone(name));
	bool is_internal = function->linkage == OP_LINKAGE_INTERNAL ||
			   !has_flag(&function->entry, DW_AT_external);

	signature->has_entry_locations = unit->is_llvm ? unit->is_optimized : is_clone(name);
	/* LLVM stops computing a result that no caller needs, and leaves no sign of that. */
	add_result(signature, keeps_abi && !(unit->is_llvm && unit->is_optimized && is_internal),
		   result);
	gather_parameters(signature);
	if (unit->is_rust)
		signature->is_lost |= is_closure(signature);
	else if (unit->is_llvm && !unit->is_c && !unit->is_optimized)
		allow_for_unlisted(signature, name);
	add_arguments(signature, keeps_abi, is_internal, arguments);
	return types->failed ? -1 : 0;
}
