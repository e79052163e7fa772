// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: find_sources BINARY [DIR] <ADDRESSES
 * Prints a line for each address, which must ascend: the gap, the missing file, and then the place
 * and the name of each inlined function from the innermost, and the place in the outermost one.
 */
#include <inttypes.h>

#include "libop/debug/source.h"

static void print_field(const char *text)
{
	putchar('\t');
	op_print_name(stdout, text ?: "");
}

static void print_answer(const struct op_source_query *query)
{
	struct op_location at = query->location;

	printf("%d", query->gap);
	print_field(query->missing);
	for (const struct op_inlined *call = query->inlined;; call = call->caller) {
		print_field(at.file);
		printf(":%" PRIu32, at.line);
		if (!call)
			break;
		print_field(call->name);
		at = call->call;
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	static struct op_binary binary;
	static OP_VEC(struct op_source_query) queries;
	static struct op_search search;
	struct op_sources sources = { 0 };
	char line[64];

	if (argc < 2 || (argc > 2 && op_list_add(&search.dirs, argv[2])) ||
	    op_search_begin(&search) ||
	    op_binary_open(&binary, &search, argv[1], NULL) != OP_BINARY_FOUND)
		return 2;
	while (fgets(line, sizeof(line), stdin))
		if (op_vec_push(&queries,
				(struct op_source_query){ .address = strtoull(line, NULL, 0) }))
			return 1;
	struct op_source_request request = { &binary, &search, true, queries.at, queries.len };

	if (op_sources_find(&sources, &request))
		return 1;
	op_vec_each(query, &queries)
		print_answer(query);
	op_sources_free(&sources);
	op_binary_close(&binary);
	return 0;
}
