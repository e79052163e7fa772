// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/code_index.h"

#include <zlib.h>

uint32_t op_code_checksum(const char *name)
{
	return (uint32_t)crc32_z(0, (const uint8_t *)name, strlen(name));
}

void op_code_index_process(struct op_buf *out, const struct op_catalog *catalog, uint32_t process)
{
	const struct op_process *fields = op_catalog_process(catalog, process);

	op_buf_varint(out, fields->pid);
	op_buf_varint(out, fields->start_time);
	op_buf_varint(out, fields->generation);
	if (fields->program)
		op_definition_encode(out, OP_IMAGE, op_catalog_image(catalog, fields->program), 0);
}

static int compare_entries(const void *left, const void *right)
{
	const struct op_code_entry *a = left, *b = right;

	return OP_COMPARE(a->code.process, b->code.process) ?: op_code_compare(a, b) ?:
	       OP_COMPARE(a->code.order, b->code.order);
}

static void put_block(struct op_buf *out, const struct op_buf *block)
{
	op_buf_varint(out, block->len);
	op_buf_put(out, block->data, block->len);
	out->failed |= block->failed;
}

static int add_group(struct op_code_index *index, const struct op_catalog *catalog,
		     const struct op_code_entry *group, size_t count)
{
	op_auto_buf struct op_buf process = { 0 }, entries = { 0 };
	struct op_buf *names = op_vec_add(&index->names);
	uint64_t address = 0;

	if (!names)
		return -1;
	for (size_t i = 0; i < count; i++) {
		const struct op_jit_code *code = &group[i].code;

		op_buf_varint(&entries, code->address - address);
		op_buf_varint(&entries, code->size);
		op_buf_varint(&entries, code->time);
		op_buf_varint(&entries, code->order);
		op_buf_le(&entries, group[i].checksum, 4);
		op_buf_put(names, code->name, strlen(code->name) + 1);
		address = code->address;
	}
	op_code_index_process(&process, catalog, group->code.process);
	put_block(&index->places, &process);
	put_block(&index->places, &entries);
	return index->places.failed || names->failed ? -1 : 0;
}

int op_code_index_make(struct op_code_index *index, const struct op_catalog *catalog)
{
	uint32_t defined = op_catalog_count(catalog, OP_JIT_CODE);
	op_auto_free struct op_code_entry *all = calloc((size_t)defined + 1, sizeof(*all));
	size_t count = 0;

	if (!all)
		return -1;
	for (uint32_t id = 1; id <= defined; id++) {
		const struct op_jit_code *code = op_catalog_jit_code(catalog, id);

		if (!code->process || code->process > op_catalog_count(catalog, OP_PROCESS))
			continue;
		all[count].code = *code;
		all[count++].checksum = op_code_checksum(code->name);
	}
	qsort(all, count, sizeof(*all), compare_entries);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && all[end].code.process == all[first].code.process)
			end++;
		if (add_group(index, catalog, all + first, end - first))
			return -1;
	}
	return 0;
}

void op_code_index_free(struct op_code_index *index)
{
	op_buf_free(&index->places);
	op_vec_each(names, &index->names)
		op_buf_free(names);
	op_vec_free(&index->names);
}
