// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The lines and inlined calls of a binary's code. A kernel module is linked first, and a file with
 * an index of split units is its own package of them.
 */
#include "libop/debug/source.h"
#include "libop/image/module_link.h"
#include "tests/fuzz/surroundings.h"

enum {
	QUERIES = 96,
	STRIDE = 3
};

static void use_answer(const struct op_sources *sources, const struct op_source_query *answer)
{
	const uint8_t *checksum = op_sources_checksum(sources, answer->location.file);
	size_t depth = 0;

	FUZZ_CHECK(answer->gap < OP_DEBUG_GAPS);
	fuzz_use(answer->location.file);
	fuzz_use(answer->opening.file);
	fuzz_use(answer->missing);
	if (checksum)
		op_print_escaped(fuzz_output(), (const char *)checksum, OP_CHECKSUM_SIZE, "");
	for (const struct op_inlined *call = answer->inlined; call; call = call->caller) {
		FUZZ_CHECK(call->name && ++depth <= OP_MAX_INLINE_DEPTH);
		fuzz_use(call->name);
		fuzz_use(call->declared.file);
		fuzz_use(call->call.file);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_GUARD(op_binary_close) struct op_binary binary = { 0 };
	OP_GUARD(op_sources_free) struct op_sources sources = { 0 };
	op_auto_buf struct op_buf module = { 0 };
	struct op_search search = { .root = FUZZ_NO_ROOT };
	struct op_source_query queries[QUERIES] = { 0 };
	struct op_source_request request = { &binary, &search, true, queries, QUERIES };
	uint64_t text = 0;
	char package[40];

	fuzz_keep_quiet();
	op_buf_put(&module, data, size);
	if (!(op_module_link(&module, true) ? fuzz_open_elf(&binary.file, data, size)
					    : fuzz_open_elf(&binary.file, module.data, module.len)))
		return 0;
	op_elf_contents(&binary.file, ".text", &text);
	for (uint64_t i = 0; i < QUERIES; i++)
		queries[i].address = op_add_saturated(text, i * STRIDE);
	snprintf(binary.path, sizeof(binary.path), "/tmp/oprism-fuzz-%d", getpid());
	snprintf(package, sizeof(package), "/tmp/oprism-fuzz-%d.dwp", getpid());
	if (op_elf_named_section(&binary.file, ".debug_cu_index"))
		FUZZ_CHECK(!op_replace_file(AT_FDCWD, package, data, size, 0600));
	FUZZ_CHECK(!op_sources_find(&sources, &request));
	unlink(package);
	for (size_t i = 0; i < QUERIES; i++)
		use_answer(&sources, &queries[i]);
	return 0;
}
