// SPDX-License-Identifier: GPL-2.0-or-later
/* A binary's identity and the names of its functions, from every source of them. */
#include "libop/event/function.h"
#include "libop/image/debug_file.h"
#include "libop/image/go.h"
#include "libop/image/mini_debug.h"
#include "libop/image/names.h"
#include "libop/image/vdso.h"
#include "tests/fuzz/surroundings.h"

enum {
	MAX_LOOKUPS = 64
};

/* What the recorders read without libelf. */
static void record(const uint8_t *data, size_t size)
{
	op_auto_close int fd = fuzz_file(data, size);
	struct op_identity identity;
	struct op_error error;
	uint64_t offset;

	if (op_identity_from_file(&identity, fd))
		FUZZ_CHECK(op_file_has_identity(fd, identity.text));
	if (!op_function_offset(fuzz_path(fd), "main", &offset, &error))
		FUZZ_CHECK(offset < size);
}

static void look_up(const struct op_symtab *names, const struct op_go_table *go, uint64_t address)
{
	const struct op_function *function = op_symtab_find(names, address);
	uint32_t line;

	fuzz_use(op_go_locate(go, address, &line));
	if (!function)
		return;
	FUZZ_CHECK(function->start <= address && address < function->end);
	fuzz_use(function->name);
	fuzz_use(function->twin);
}

static void name(const struct op_binary *binary)
{
	OP_GUARD(op_symtab_free) struct op_symtab names = { 0 };
	struct op_go_table go = { 0 };
	uint64_t address;

	FUZZ_CHECK(!op_names_read(&names, binary) && !op_vdso_name_bodies(&names, &binary->file));
	op_go_open(&go, &binary->file);
	for (size_t i = 0; i < OP_MIN(names.functions.len, MAX_LOOKUPS); i++) {
		look_up(&names, &go, names.functions.at[i].start);
		look_up(&names, &go, names.functions.at[i].end - 1);
	}
	for (uint64_t i = 0; i < MAX_LOOKUPS; i++)
		if (op_elf_address(&binary->file, i * 64, &address))
			look_up(&names, &go, address);
	op_elf_symbol_value(&binary->file, "main", &address);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_GUARD(op_binary_close) struct op_binary binary = { 0 };
	OP_GUARD(op_symtab_free) struct op_symtab chosen = { 0 };
	struct op_search search = { .root = FUZZ_NO_ROOT, .verbose = true };
	struct op_identity identity;

	fuzz_keep_quiet();
	record(data, size);
	if (!fuzz_open_elf(&binary.file, data, size))
		return 0;
	op_elf_build_id(&binary.file, &identity);
	op_debug_file_open(&binary, &search, "/input");
	op_shared_dwarf_open(&binary, &search);
	op_mini_debug_open(&binary);
	name(&binary);
	FUZZ_CHECK(!op_symtab_add_chosen(&chosen, &binary.file, (const char *[]){ "main", NULL }));
	return 0;
}
