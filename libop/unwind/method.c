// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/method.h"

#include <string.h>

#include "libop/base/text.h"

static const char *const names[] = {
	[OP_UNWIND_AUTO] = "auto",
	[OP_UNWIND_BPF] = "bpf",
	[OP_UNWIND_COPY] = "copy",
	[OP_UNWIND_FP] = "fp",
};

const char *op_unwind_name(enum op_unwind method)
{
	return names[method];
}

int op_unwind_parse(enum op_unwind *method, const char *label, const char *text,
		    struct op_error *error)
{
	for (size_t i = 0; i < OP_COUNT(names); i++) {
		if (strcmp(text, names[i]) == 0) {
			*method = i;
			return 0;
		}
	}
	return op_fail(error, EINVAL, "%s needs auto, bpf, copy or fp, not \"%s\"", label, text);
}

int op_unwind_parse_memory(uint64_t *bytes, const char *label, const char *text,
			   struct op_error *error)
{
	if (op_parse_size(text, UINT64_C(1) << 30, bytes) && *bytes >= 64 << 10)
		return 0;
	return op_fail(error, EINVAL, "%s needs a size from 64K to 1G, such as 64M, not \"%s\"",
		       label, text);
}
