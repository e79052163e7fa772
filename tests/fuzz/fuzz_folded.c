// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_import(op_import_folded, data, size);
	return 0;
}
