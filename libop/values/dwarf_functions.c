// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/values/dwarf_functions.h"

#include <dwarf.h>

#define MAX_DEPTH 128
#define MAX_PREAMBLE 32

struct op_dwarf_start {
	uint64_t address;
	Dwarf_Die entry;
};

struct op_dwarf_range {
	uint64_t start, end;
	size_t unit;
};

/* Every unit that used an inline function lists the linker's one copy, which is the first's. */
static int compare_ranges(const void *left, const void *right)
{
	const struct op_dwarf_range *a = left, *b = right;

	return OP_COMPARE(a->start, b->start) ?: OP_COMPARE(a->unit, b->unit);
}

static int compare_starts(const void *left, const void *right)
{
	const struct op_dwarf_start *a = left, *b = right;

	return OP_COMPARE(a->address, b->address)
		       ?: OP_COMPARE((uintptr_t)b->entry.addr, (uintptr_t)a->entry.addr);
}

static int add_unit(struct op_dwarf_functions *functions, Dwarf_Die *entry)
{
	size_t former = functions->ranges.len;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = op_entry_ranges(entry, next, &base, &start, &end)) > 0;) {
		struct op_dwarf_range range = { start, end, functions->units.len };

		if (start >= functions->dwarf.lowest && start < end &&
		    op_vec_push(&functions->ranges, range))
			return -1;
	}
	if (functions->ranges.len == former)
		return 0;
	return op_vec_push(&functions->units, (struct op_dwarf_unit){ .skeleton = *entry });
}

static void drop_covered_ranges(struct op_dwarf_functions *functions)
{
	struct op_dwarf_range *kept = functions->ranges.at;
	size_t count = 0;

	op_vec_each(range, &functions->ranges)
		if (!count || range->end > kept[count - 1].end)
			kept[count++] = *range;
	functions->ranges.len = count;
}

/*
 * DW_AT_external stays set when link-time optimization makes a function internal. A hidden symbol
 * is local too, but linkers either mark it or list it under a file without a name.
 */
static int find_linkages(struct op_dwarf_functions *functions, const struct op_elf *elf)
{
	Elf_Data *table = elf_getdata(op_elf_section(elf, SHT_SYMTAB), NULL);
	bool in_file = false;
	GElf_Sym symbol;

	for (int i = 0; table && i < INT_MAX && gelf_getsym(table, i, &symbol); i++) {
		unsigned binding = GELF_ST_BIND(symbol.st_info);
		bool is_internal = in_file && binding == STB_LOCAL &&
				   GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT;
		enum op_linkage linkage = is_internal		? OP_LINKAGE_INTERNAL
					  : binding == STB_WEAK ? OP_LINKAGE_WEAK
								: OP_LINKAGE_GLOBAL;

		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			in_file = symbol.st_name;
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
			continue;
		struct op_map_slot *slot = op_map_put(&functions->linkages, symbol.st_value);

		if (!slot)
			return -1;
		/* A weak name may be only an alias of a function that is not. */
		slot->number = OP_MAX(slot->number, linkage);
	}
	return 0;
}

int op_dwarf_functions_open(struct op_dwarf_functions *functions, const struct op_binary *binary)
{
	struct op_source_request request = { .binary = binary, .search = &functions->search };
	struct op_dwarf *dwarf = &functions->dwarf;
	Dwarf_Die entry;

	if (!binary->file.handle || op_elf_machine(&binary->file) != EM_X86_64 ||
	    op_elf_pointer_size(&binary->file) != 8)
		return 0;
	if (op_dwarf_open(dwarf, NULL, &request))
		return -1;
	if (!dwarf->sections.at[OP_SECTION_INFO].left)
		return 0;
	if (op_sections_read_locations(&dwarf->sections, dwarf->file, false) ||
	    op_dwarf_view_open(&functions->view, dwarf))
		return -1;
	for (Dwarf_CU *unit = NULL; !dwarf_get_units(functions->view.entries.dwarf, unit, &unit,
						     NULL, NULL, &entry, NULL);)
		if (entry.addr && add_unit(functions, &entry))
			return -1;
	op_vec_sort(&functions->ranges, compare_ranges);
	drop_covered_ranges(functions);
	return find_linkages(functions, op_binary_symbols(binary));
}

static int open_split(struct op_dwarf_functions *functions, struct op_dwarf_unit *unit)
{
	if (!functions->sought_package &&
	    op_split_package_open(&functions->package, &functions->dwarf) < 0)
		return -1;
	functions->sought_package = true;
	unit->split = calloc(1, sizeof(*unit->split));
	if (!unit->split)
		return -1;
	struct op_split_file *own = &unit->split->own;
	int found = op_split_unit_open(unit->split, &functions->dwarf, &functions->package,
				       &unit->skeleton);

	if (found <= 0 || !own->elf.handle)
		return found;
	if (op_sections_read_locations(&own->sections, &own->elf, true))
		return -1;
	/* A program can have more units than we have descriptors. */
	if (!elf_cntl(own->elf.handle, ELF_C_FDREAD))
		op_close(&own->elf.fd);
	return 1;
}

/* False for a language whose conventions we do not know. */
static bool identify(struct op_dwarf_unit *unit, Dwarf_Die *root)
{
	const char *producer = op_entry_string(root, DW_AT_producer) ?: "";
	const char *rustc = strstr(producer, "rustc version 1.");

	unit->is_llvm = !op_starts_with(producer, "GNU ");
	if (rustc)
		unit->rust_minor = (unsigned)strtoul(rustc + strlen("rustc version 1."), NULL, 10);
	switch (op_entry_number(root, DW_AT_language, 0)) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case 0x2c: /* C17 */
		return unit->is_c = true;
	case DW_LANG_Rust:
		return unit->is_rust = true;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case 0x2a: /* C++17 */
	case 0x2b: /* C++20 */
		return true;
	default:
		return false;
	}
}

static bool take_code(struct op_cursor *code, const char *start, size_t size)
{
	return code->left >= size && memcmp(code->at, start, strlen(start)) == 0 &&
	       op_cursor_take(code, size);
}

/* LLVM's locations begin only after endbr64, no-ops and the call of __fentry__. */
static uint64_t body_of(const struct op_dwarf_functions *functions, uint64_t address)
{
	struct op_cursor code = op_elf_loaded(&functions->dwarf.binary->file, address);
	size_t size = code.left = OP_MIN(code.left, MAX_PREAMBLE);

	while (take_code(&code, "\xf3\x0f\x1e\xfa", 4) || take_code(&code, "\x90", 1) ||
	       take_code(&code, "\x66\x90", 2) || take_code(&code, "\x0f\x1f\x44", 5))
		continue;
	take_code(&code, "\xe8", 5);
	return address + size - code.left;
}

static int visit(struct op_dwarf_functions *functions, struct op_dwarf_unit *unit, Dwarf_Die *entry,
		 Dwarf_Die *parent)
{
	Dwarf_Addr base, start, end;

	switch (dwarf_tag(entry)) {
	case DW_TAG_subprogram:
		/* A function's cold part follows the one with its entry. */
		if (op_entry_ranges(entry, 0, &base, &start, &end) <= 0)
			return 0;
		unit->is_optimized |= dwarf_hasattr(entry, DW_AT_call_all_calls) ||
				      dwarf_hasattr(entry, DW_AT_GNU_all_call_sites);
		return op_vec_push(&unit->starts, ((struct op_dwarf_start){ start, *entry }));
	case DW_TAG_formal_parameter:
		if (unit->is_llvm && !unit->is_optimized && dwarf_hasattr(entry, DW_AT_location) &&
		    !dwarf_lowpc(parent, &start))
			unit->is_optimized = op_entry_location(&unit->lists, parent, entry, start,
							       body_of(functions, start))
						     .kind == OP_AT_PLACES;
		return 0;
	case DW_TAG_class_type:
		if (!op_starts_with(op_entry_string(entry, DW_AT_name) ?: "",
				    "basic_string<char,") ||
		    strcmp(op_entry_string(parent, DW_AT_name) ?: "", "__cxx11") != 0)
			return 0;
		return op_map_put(&functions->std_strings, (uintptr_t)entry->addr) ? 0 : -1;
	default:
		return 0;
	}
}

/* GCC puts the methods of a local class, and so lambdas, inside the function around them. */
static int walk(struct op_dwarf_functions *functions, struct op_dwarf_unit *unit, Dwarf_Die *root)
{
	Dwarf_Die path[MAX_DEPTH + 1] = { *root };
	size_t depth = !dwarf_child(root, &path[1]);
	const char *reached = root->addr;

	/* Damaged links between siblings could lead through the same entries again and again. */
	while (depth && (const char *)path[depth].addr > reached) {
		reached = path[depth].addr;
		if (visit(functions, unit, &path[depth], &path[depth - 1]))
			return -1;
		if (depth < MAX_DEPTH && dwarf_tag(&path[depth]) != DW_TAG_inlined_subroutine &&
		    !dwarf_child(&path[depth], &path[depth + 1]))
			depth++;
		else
			while (depth && dwarf_siblingof(&path[depth], &path[depth]))
				depth--;
	}
	op_vec_sort(&unit->starts, compare_starts);
	return 0;
}

static int read_unit(struct op_dwarf_functions *functions, struct op_dwarf_unit *unit)
{
	const struct op_sections *split = NULL;
	Dwarf_Die *root = &unit->skeleton;

	unit->is_read = true;
	if (op_split_name(root)) {
		int found = open_split(functions, unit);

		if (found <= 0)
			return found;
		root = &unit->split->root;
		split = &unit->split->own.sections;
	}
	op_location_lists_init(&unit->lists, &unit->skeleton, &functions->dwarf.sections, split);
	return identify(unit, root) ? walk(functions, unit, root) : 0;
}

int op_dwarf_functions_find(struct op_dwarf_functions *functions, uint64_t address,
			    struct op_dwarf_function *function)
{
	size_t count = op_count_up_to(&functions->ranges, address);

	if (!count || address >= functions->ranges.at[count - 1].end)
		return 0;
	struct op_dwarf_unit *unit = &functions->units.at[functions->ranges.at[count - 1].unit];

	if (!unit->is_read && read_unit(functions, unit))
		return -1;
	count = op_count_up_to(&unit->starts, address);
	if (!count || unit->starts.at[count - 1].address != address)
		return 0;
	const struct op_map_slot *linkage = op_map_find(&functions->linkages, address);

	*function =
		(struct op_dwarf_function){ unit->starts.at[count - 1].entry, address,
					    unit->is_llvm ? body_of(functions, address) : address,
					    unit, linkage ? linkage->number : OP_LINKAGE_GLOBAL };
	return 1;
}

void op_dwarf_functions_close(struct op_dwarf_functions *functions)
{
	op_vec_each(unit, &functions->units) {
		if (unit->split)
			op_split_unit_close(unit->split);
		free(unit->split);
		op_vec_free(&unit->starts);
	}
	op_vec_free(&functions->units);
	op_vec_free(&functions->ranges);
	op_map_free(&functions->linkages);
	op_map_free(&functions->std_strings);
	op_split_file_close(&functions->package);
	op_dwarf_view_close(&functions->view);
	op_dwarf_close(&functions->dwarf);
	*functions = (struct op_dwarf_functions){ 0 };
}
