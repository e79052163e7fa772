// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An ELF file is asked for the signatures at the start of its code. Any other input follows "f@" in
 * -A and -R; and it is also a signature, a shape of names and values, the first two with a size
 * byte.
 */
#include "libop/values/signatures.h"
#include "libop/values/values.h"
#include "tests/fuzz/surroundings.h"

enum {
	ADDRESSES = 1024
};

static struct op_cursor given_shape(void *context, uint64_t id)
{
	const struct op_cursor *shapes = context;

	return id == 1 || id == 2 ? shapes[id - 1] : op_cursor_over(NULL, 0);
}

static struct op_cursor made_shape(void *context, uint64_t id)
{
	const struct op_pool *shapes = op_signatures_shapes(context);

	FUZZ_CHECK(id && id <= shapes->entries.len);
	return op_cursor_over(op_pool_get(shapes, (uint32_t)id)->bytes,
			      op_pool_get(shapes, (uint32_t)id)->size);
}

static const char *symbol(void *context, uint64_t id)
{
	(void)context;
	return id == 1 ? "name" : NULL;
}

static void print(const struct op_value_context *context, uint64_t shape, struct op_cursor values)
{
	op_auto_buf struct op_buf out = { 0 };

	op_values_print(context, shape, false, values, &out);
	op_values_print(context, shape, true, values, &out);
	fuzz_use(op_buf_text(&out));
}

/* The runtime trusts these. */
static void check_captures(const struct op_capture *captures, uint32_t count, bool result)
{
	FUZZ_CHECK(count <= OP_MAX_CAPTURES);
	for (const struct op_capture *each = captures; each < captures + count; each++) {
		FUZZ_CHECK(each->size >= 1 && each->size <= 16);
		if (each->place == OP_IN_INTEGER)
			FUZZ_CHECK(each->size <= 8 && each->index < (result ? 2 : 6));
		else if (each->place == OP_IN_VECTOR)
			FUZZ_CHECK(each->kind == OP_CAPTURE_BITS && each->index < (result ? 2 : 8));
		else if (each->place == OP_IN_X87)
			FUZZ_CHECK(result && each->size == 10);
		else
			FUZZ_CHECK(!result && each->place == OP_IN_STACK);
	}
}

static void ask(struct op_signatures *signatures, const char *name, uint64_t address)
{
	struct op_value_context context = { made_shape, symbol, signatures };
	struct op_signature_query query = { name, name, address };
	static const uint8_t zeros[2 * OP_MAX_CAPTURES];
	struct op_captures captures;
	uint32_t shape;

	FUZZ_CHECK(!op_signatures_find(signatures, &query, &captures, &shape));
	check_captures(captures.arguments, captures.argument_count, false);
	check_captures(captures.results, captures.result_count, true);
	if (shape)
		print(&context, shape, op_cursor_over(zeros, sizeof(zeros)));
}

static void as_binary(struct op_signatures *signatures, const uint8_t *data, size_t size)
{
	OP_GUARD(op_binary_close) struct op_binary binary = { 0 };
	uint64_t text = 0;

	if (!fuzz_open_elf(&binary.file, data, size))
		return;
	op_elf_contents(&binary.file, ".text", &text);
	op_signatures_want_all(signatures);
	op_signatures_use(signatures, &binary);
	for (uint64_t i = 0; i < ADDRESSES; i++) {
		ask(signatures, "f", text + i);
		ask(signatures, "f.isra.0", text + i);
	}
	op_signatures_use(signatures, NULL);
}

static void as_option(struct op_signatures *signatures, const uint8_t *data, size_t size)
{
	op_auto_buf struct op_buf option = { 0 };
	struct op_error error;

	/* A pattern is the user's own, and regcomp() can take any time over it. */
	if (!size || memchr(data, ';', size))
		return;
	op_buf_printf(&option, "f@%.*s", (int)size, (const char *)data);
	const char *text = op_buf_text(&option);

	op_signatures_add(signatures, text, false, &error);
	op_signatures_add(signatures, text, true, &error);
	ask(signatures, "f", 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct op_signatures *signatures = op_signatures_new();
	struct op_cursor in = op_cursor_over(data, size), shapes[2];
	struct op_value_context context = { given_shape, symbol, shapes };

	fuzz_keep_quiet();
	FUZZ_CHECK(signatures);
	if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) {
		as_binary(signatures, data, size);
	} else {
		as_option(signatures, data, size);
		for (size_t i = 0; i < OP_COUNT(shapes); i++)
			shapes[i] = op_cursor_part(&in, op_cursor_le(&in, 1));
		print(&context, 1, in);
	}
	op_signatures_free(signatures);
	return 0;
}
