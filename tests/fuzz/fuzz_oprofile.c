// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is the path of one of OProfile's sample files, a newline, and its contents. */
#include <assert.h>

#include "libop/base/util.h"
#include "libop/legacy/cpus.h"
#include "libop/legacy/file.h"
#include "libop/legacy/name.h"
#include "tests/fuzz/fuzz.h"

static void check_image(const struct op_legacy_image *image)
{
	assert(image->root && *image->path);
	assert(image->root != OP_LEGACY_FILE || *image->path == '/');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *newline = memchr(data, '\n', size);
	size_t length = newline ? (size_t)(newline - data) : size;
	op_auto_free char *path = strndup((const char *)data, length);
	struct op_cursor in = op_cursor_over(data, size);
	struct op_legacy_name name;
	struct op_legacy_file file;
	uint64_t key, count, nodes = 0;

	op_cursor_take(&in, length + 1);
	if (path && op_legacy_name_parse(&name, path)) {
		check_image(&name.application);
		check_image(&name.image);
		if (name.callee.root)
			check_image(&name.callee);
		assert(*name.event);
	}
	if (op_legacy_file_parse(&file, in))
		return 0;
	op_legacy_event_description(op_legacy_cpu(file.version, file.cpu_type), "CPU_CYCLES");
	while (op_legacy_file_next(&file, &key, &count))
		nodes++;
	assert(!file.nodes.failed && nodes * 20 < size);
	return 0;
}
