// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is an abi file, a NUL, and a sample file. */
#include "libop/import/abi.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct op_cursor in = op_cursor_over(data, size);
	const char *text = op_cursor_string(&in);
	struct op_abi_result result = { 0 };
	struct op_error error;
	struct op_abi abi;

	if (!op_abi_parse(&abi, op_cursor_over(text, strlen(text)), &error))
		op_abi_convert(&abi, in, &result, &error);
	op_buf_free(&result.file);
	return 0;
}
