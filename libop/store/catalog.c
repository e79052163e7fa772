// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/catalog.h"

enum field_type {
	END,
	NUMBER,
	STRING,
	REFERENCE,	    /* an ID, or 0 */
	REQUIRED_REFERENCE, /* an ID */
	PARENT, /* an ID of the same kind, stored as the distance back, which compresses well */
};

struct field {
	enum field_type type;
	size_t offset;
	enum op_kind target;
};

#define FIELD(type, owner, member)                                                                 \
	{                                                                                          \
		type, offsetof(struct op_##owner, member), 0                                       \
	}
#define LINK(type, owner, member, target)                                                          \
	{                                                                                          \
		type, offsetof(struct op_##owner, member), target                                  \
	}

/* The order of the fields is the file format: a new one goes at the end. */
static const struct layout {
	size_t size;
	struct field fields[16];
} layouts[OP_KINDS] = {
	[OP_RECORDING] = { sizeof(struct op_recording), {
		FIELD(NUMBER, recording, start_time),
		FIELD(NUMBER, recording, clock_offset),
		FIELD(NUMBER, recording, scope),
		FIELD(NUMBER, recording, separate),
		FIELD(NUMBER, recording, cpu_count),
		FIELD(NUMBER, recording, cpu_khz),
		FIELD(STRING, recording, cpu_model),
		FIELD(STRING, recording, architecture),
		FIELD(STRING, recording, kernel_release),
		FIELD(STRING, recording, host),
		FIELD(STRING, recording, boot_id),
		FIELD(STRING, recording, tool),
		FIELD(STRING, recording, source),
		FIELD(STRING, recording, command),
		FIELD(STRING, recording, cgroup),
	}, },
	[OP_NOTE] = { sizeof(struct op_note), { FIELD(STRING, note, text) }, },
	[OP_EVENT] = { sizeof(struct op_event), {
		FIELD(STRING, event, name),
		FIELD(NUMBER, event, count),
		FIELD(NUMBER, event, period),
		FIELD(NUMBER, event, unit_mask),
		FIELD(NUMBER, event, flags),
		FIELD(STRING, event, description),
	}, },
	[OP_IMAGE] = { sizeof(struct op_image), {
		FIELD(NUMBER, image, kind),
		FIELD(STRING, image, path),
		FIELD(STRING, image, identity),
		FIELD(NUMBER, image, pid),
		FIELD(NUMBER, image, start),
		FIELD(NUMBER, image, end),
	}, },
	[OP_SYMBOL] = { sizeof(struct op_symbol), {
		LINK(REQUIRED_REFERENCE, symbol, image, OP_IMAGE),
		FIELD(NUMBER, symbol, offset),
		FIELD(NUMBER, symbol, size),
		FIELD(STRING, symbol, name),
	}, },
	[OP_PROCESS] = { sizeof(struct op_process), {
		FIELD(NUMBER, process, pid),
		FIELD(NUMBER, process, start_time),
		FIELD(NUMBER, process, generation),
		LINK(REFERENCE, process, program, OP_IMAGE),
	}, },
	[OP_THREAD] = { sizeof(struct op_thread), {
		LINK(REQUIRED_REFERENCE, thread, process, OP_PROCESS),
		FIELD(NUMBER, thread, tid),
		FIELD(STRING, thread, name),
		FIELD(STRING, thread, cgroup),
	}, },
	[OP_STACK] = { sizeof(struct op_stack), {
		LINK(PARENT, stack, parent, OP_STACK),
		LINK(REFERENCE, stack, image, OP_IMAGE),
		FIELD(NUMBER, stack, offset),
		FIELD(NUMBER, stack, flags),
	}, },
	[OP_JIT_CODE] = { sizeof(struct op_jit_code), {
		LINK(REQUIRED_REFERENCE, jit_code, process, OP_PROCESS),
		FIELD(NUMBER, jit_code, address),
		FIELD(NUMBER, jit_code, size),
		FIELD(NUMBER, jit_code, time),
		FIELD(NUMBER, jit_code, order),
		FIELD(STRING, jit_code, name),
	}, },
};

/*
 * The catalog's own keys use the stored form with this ID, so that they do not depend on position.
 */
#define KEY_ID UINT32_MAX

void op_definition_encode(struct op_buf *out, enum op_kind kind, const void *definition,
			  uint32_t id)
{
	size_t end = out->len; /* zero and empty fields at the end are left out */

	for (const struct field *field = layouts[kind].fields; field->type != END; field++) {
		const void *member = (const char *)definition + field->offset;
		uint64_t value;

		if (field->type == STRING) {
			const char *text = *(const char *const *)member;

			value = text ? strnlen(text, OP_MAX_STRING) : 0;
			op_buf_put(out, text, value);
			op_buf_put(out, "", 1);
		} else {
			value = field->type == NUMBER ? *(const uint64_t *)member
						      : *(const uint32_t *)member;
			op_buf_varint(out, field->type == PARENT && value ? id - value : value);
		}
		if (value)
			end = out->len;
	}
	out->len = end;
}

bool op_definition_decode(struct op_cursor in, enum op_kind kind, uint32_t id,
			  const struct op_id_map *map, union op_definition *definition)
{
	for (const struct field *field = layouts[kind].fields; field->type != END; field++) {
		void *member = (char *)definition + field->offset;

		if (field->type == STRING) {
			const char *text = in.left ? op_cursor_string(&in) : "";

			if (strlen(text) > OP_MAX_STRING)
				return false;
			*(const char **)member = text;
			continue;
		}
		uint64_t value = in.left ? op_cursor_varint(&in) : 0;

		if (field->type == NUMBER) {
			*(uint64_t *)member = value;
			continue;
		}
		if (value) {
			if (field->type == PARENT)
				value = value < id ? id - value : 0;
			if (map)
				value = op_id_map_get(map, field->target, value);
			if (!value)
				return false;
		} else if (field->type == REQUIRED_REFERENCE) {
			return false;
		}
		*(uint32_t *)member = (uint32_t)value;
	}
	return !in.failed;
}

uint32_t op_catalog_add(struct op_catalog *catalog, enum op_kind kind, const void *definition)
{
	struct op_catalog_table *table = &catalog->tables[kind];
	uint32_t known = op_catalog_count(catalog, kind);
	size_t size = layouts[kind].size;

	catalog->scratch.len = 0;
	op_definition_encode(&catalog->scratch, kind, definition, KEY_ID);
	/* Make room first, so that a failure cannot leave a key without its item. */
	void *item = catalog->scratch.failed ? NULL : op_vec_extend(&table->items, size);

	if (!item)
		return 0;
	uint32_t id = op_pool_add(&table->keys, catalog->scratch.data, catalog->scratch.len);

	if (id <= known) {
		table->items.len -= size;
		return id;
	}
	/* Decoding the pool's copy leaves the strings pointing into the pool. */
	const struct op_pool_entry *key = op_pool_get(&table->keys, id);
	union op_definition copy = { 0 };

	op_definition_decode(op_cursor_over(key->bytes, key->size), kind, KEY_ID, NULL, &copy);
	memcpy(item, &copy, size);
	return id;
}

const void *op_catalog_get(const struct op_catalog *catalog, enum op_kind kind, uint32_t id)
{
	return catalog->tables[kind].items.at + (size_t)(id - 1) * layouts[kind].size;
}

void op_catalog_free(struct op_catalog *catalog)
{
	for (int kind = 0; kind < OP_KINDS; kind++) {
		op_pool_free(&catalog->tables[kind].keys);
		op_vec_free(&catalog->tables[kind].items);
	}
	op_buf_free(&catalog->scratch);
}
