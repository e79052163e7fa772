// SPDX-License-Identifier: GPL-2.0-or-later
/* A sample file is a header, a descriptor, the nodes of a hash table, and then its buckets. */
#include "libop/import/abi.h"

#include "libop/base/text.h"

#define MAGIC "DAE\n"

enum key {
	/* The header's fields, by their offsets. */
	AT_MAGIC,
	AT_VERSION,
	AT_CPU_TYPE,
	AT_EVENT,
	AT_UNIT_MASK,
	AT_COUNT,
	AT_IS_KERNEL,
	AT_CPU_SPEED,
	AT_MTIME,
	AT_CALLEE_IS_KERNEL,
	AT_ANON_START,
	AT_CALLEE_ANON_START,
	HEADER_SIZE,

	DESCRIPTOR_SIZE,
	AT_CAPACITY,
	AT_USED,
	NODE_SIZE,
	AT_KEY,
	AT_VALUE,
	AT_NEXT,
	KEY_SIZE,
	INDEX_SIZE,
	IS_LITTLE_ENDIAN,
	TIME_SIZE, /* only old files have it */
	KEYS
};

_Static_assert((int)KEYS == (int)OP_ABI_KEYS, "struct op_abi has a value for each key");

enum {
	OLDEST_VERSION = 0x11,
	NEWEST_VERSION = 0x13,
	MAX_VALUE = 4096,
	MAX_LINE = 128,
	/* Before the newest version, fields for the Cell processor lay before AT_ANON_START. */
	CELL_FIELDS_SIZE = 8,
	OLD_HEADER_SIZE = 88,
};

static const struct {
	const char *name;
	uint64_t native;
	size_t size; /* of the field at that offset */
} keys[KEYS] = {
	[AT_MAGIC] = { "offsetof_header_magic", 0, 4 },
	[AT_VERSION] = { "offsetof_header_version", 4, 4 },
	[AT_CPU_TYPE] = { "offsetof_header_cpu_type", 8, 4 },
	[AT_EVENT] = { "offsetof_header_ctr_event", 12, 4 },
	[AT_UNIT_MASK] = { "offsetof_header_ctr_um", 16, 4 },
	[AT_COUNT] = { "offsetof_header_ctr_count", 20, 4 },
	[AT_IS_KERNEL] = { "offsetof_header_is_kernel", 24, 4 },
	[AT_CPU_SPEED] = { "offsetof_header_cpu_speed", 32, 8 },
	[AT_MTIME] = { "offsetof_header_mtime", 40, 8 },
	[AT_CALLEE_IS_KERNEL] = { "offsetof_header_cg_to_is_kernel", 48, 4 },
	[AT_ANON_START] = { "offsetof_header_anon_start", 56, 8 },
	[AT_CALLEE_ANON_START] = { "offsetof_header_cg_to_anon_start", 64, 8 },
	[HEADER_SIZE] = { "sizeof_struct_opd_header", 72, 0 },
	[DESCRIPTOR_SIZE] = { "sizeof_odb_descr_t", 32, 0 },
	[AT_CAPACITY] = { "offsetof_descr_size", 0, 4 },
	[AT_USED] = { "offsetof_descr_current_size", 4, 4 },
	[NODE_SIZE] = { "sizeof_odb_node_t", 16, 0 },
	[AT_KEY] = { "offsetof_node_key", 0, 8 },
	[AT_VALUE] = { "offsetof_node_value", 8, 4 },
	[AT_NEXT] = { "offsetof_node_next", 12, 4 },
	[KEY_SIZE] = { "sizeof_odb_key_t", 8, 0 },
	[INDEX_SIZE] = { "sizeof_odb_index_t", 4, 0 },
	[IS_LITTLE_ENDIAN] = { "little_endian", 1, 0 },
	[TIME_SIZE] = { "sizeof_time_t", 8, 0 },
};

#define ABI_REMEDY "Name the file `abi` of the session that the sample file is from."

static bool parse_line(struct op_abi *abi, struct op_cursor bytes)
{
	char line[MAX_LINE] = "", *rest;
	uint64_t value;

	if (bytes.left >= sizeof(line))
		return false;
	memcpy(line, bytes.at, bytes.left);
	const char *name = strtok_r(line, " \t\r", &rest);
	const char *number = name ? strtok_r(NULL, " \t\r", &rest) : NULL;

	if (!name)
		return true;
	if (!number || strtok_r(NULL, " \t\r", &rest) ||
	    !op_parse_number(number, MAX_VALUE, &value))
		return false;
	for (enum key key = 0; key < KEYS; key++)
		if (strcmp(name, keys[key].name) == 0)
			abi->values[key] = value;
	return true;
}

int op_abi_parse(struct op_abi *abi, struct op_cursor text, struct op_error *error)
{
	uint64_t *values = abi->values;

	for (enum key key = 0; key < KEYS; key++)
		values[key] = key == TIME_SIZE ? keys[key].native : UINT64_MAX;
	for (size_t number = 1; text.left; number++) {
		const uint8_t *end = memchr(text.at, '\n', text.left);

		if (!parse_line(abi,
				op_cursor_part(&text, end ? (size_t)(end - text.at) : text.left)))
			return op_fail(error, EINVAL,
				       "line %zu is not a name and a number up to %d. " ABI_REMEDY,
				       number, MAX_VALUE);
		op_cursor_take(&text, end != NULL);
	}
	for (enum key key = 0; key < KEYS; key++)
		if (values[key] == UINT64_MAX)
			return op_fail(error, EINVAL, "it lacks %s. " ABI_REMEDY, keys[key].name);
	if (values[KEY_SIZE] != keys[KEY_SIZE].native || values[IS_LITTLE_ENDIAN] > 1 ||
	    values[INDEX_SIZE] != keys[INDEX_SIZE].native || values[NODE_SIZE] < 16 ||
	    (values[TIME_SIZE] != 4 && values[TIME_SIZE] != 8))
		return op_fail(error, EINVAL,
			       "it has sizes that no OProfile has used. " ABI_REMEDY);
	return 0;
}

static struct op_abi native_abi(uint64_t version)
{
	struct op_abi abi;

	for (enum key key = 0; key < KEYS; key++)
		abi.values[key] = keys[key].native;
	if (version < NEWEST_VERSION) {
		abi.values[AT_ANON_START] += CELL_FIELDS_SIZE;
		abi.values[AT_CALLEE_ANON_START] += CELL_FIELDS_SIZE;
		abi.values[HEADER_SIZE] = OLD_HEADER_SIZE;
	}
	return abi;
}

struct converter {
	struct op_abi from, to;
	bool overran; /* a field lay outside its structure */
};

static uint64_t get(struct converter *converter, struct op_cursor in, enum key field)
{
	const uint64_t *values = converter->from.values;
	size_t size = field == AT_MTIME ? values[TIME_SIZE] : keys[field].size;

	op_cursor_take(&in, values[field]);
	uint64_t value = op_cursor_le(&in, size);

	converter->overran |= in.failed;
	if (values[IS_LITTLE_ENDIAN] || field == AT_MAGIC)
		return value;
	return size == sizeof(value) ? __builtin_bswap64(value)
				     : __builtin_bswap32((uint32_t)value);
}

static void put(const struct converter *converter, uint8_t *structure, enum key field,
		uint64_t value)
{
	memcpy(structure + converter->to.values[field], &value, keys[field].size);
}

/* The chains are made anew, so none of the old file's indices is trusted. */
static void convert_nodes(struct converter *converter, struct op_cursor in, uint8_t *nodes,
			  uint64_t capacity, struct op_abi_result *result)
{
	uint64_t node_size = converter->to.values[NODE_SIZE];
	uint8_t *buckets = nodes + capacity * node_size;

	op_cursor_take(&in, converter->from.values[NODE_SIZE]); /* the first is never used */
	for (uint32_t index = 1; index <= result->nodes; index++) {
		struct op_cursor old = op_cursor_part(&in, converter->from.values[NODE_SIZE]);
		uint64_t key = get(converter, old, AT_KEY), count = get(converter, old, AT_VALUE);
		uint32_t folded = (uint32_t)(key ^ key >> 32), next;
		uint8_t *bucket =
			buckets + ((folded ^ folded >> 8) & (capacity - 1)) * sizeof(next);
		uint8_t *node = nodes + index * node_size;

		memcpy(&next, bucket, sizeof(next));
		memcpy(bucket, &index, sizeof(index));
		put(converter, node, AT_KEY, key);
		put(converter, node, AT_VALUE, count);
		put(converter, node, AT_NEXT, next);
		result->samples += count;
	}
}

static int misfit(struct op_error *error, const char *how)
{
	return op_fail(error, EINVAL,
		       "it does not fit the ABI: %s. Name the file `abi` of its own session, or "
		       "copy it again if it is damaged.",
		       how);
}

int op_abi_convert(const struct op_abi *abi, struct op_cursor file, struct op_abi_result *result,
		   struct op_error *error)
{
	struct converter converter = { .from = *abi };
	const uint64_t *from = converter.from.values, *to = converter.to.values;
	struct op_cursor header = op_cursor_part(&file, from[HEADER_SIZE]);
	struct op_cursor descriptor = op_cursor_part(&file, from[DESCRIPTOR_SIZE]);
	uint64_t magic = get(&converter, header, AT_MAGIC);
	uint64_t version = get(&converter, header, AT_VERSION);
	uint64_t capacity = get(&converter, descriptor, AT_CAPACITY);
	uint64_t used = get(&converter, descriptor, AT_USED);

	if (memcmp(&magic, MAGIC, strlen(MAGIC)) != 0)
		return op_fail(error, EINVAL,
			       "it is not a sample file of OProfile. Other profiles are imported "
			       "without --abi and --output.");
	if (version < OLDEST_VERSION || version > NEWEST_VERSION)
		return misfit(error, "its version is not 0x11, 0x12 or 0x13");
	if (!used || used > capacity || capacity & (capacity - 1) ||
	    file.left != capacity * (from[NODE_SIZE] + from[INDEX_SIZE]))
		return misfit(error, "its size is not that of its table");
	if (version > OLDEST_VERSION)
		converter.from.values[TIME_SIZE] = keys[TIME_SIZE].native;
	converter.to = native_abi(version);

	size_t table = to[HEADER_SIZE] + to[DESCRIPTOR_SIZE];
	size_t size = table + capacity * (to[NODE_SIZE] + to[INDEX_SIZE]);
	uint8_t *out = op_buf_reserve(&result->file, size);

	if (!out)
		return op_fail_memory(error);
	memset(out, 0, size);
	result->file.len = size;
	result->was_native = memcmp(from, to, sizeof(abi->values)) == 0;
	result->version = (uint32_t)version;
	result->nodes = used - 1;
	for (enum key field = AT_MAGIC; field < HEADER_SIZE; field++)
		put(&converter, out, field, get(&converter, header, field));
	put(&converter, out + to[HEADER_SIZE], AT_CAPACITY, capacity);
	put(&converter, out + to[HEADER_SIZE], AT_USED, used);
	convert_nodes(&converter, file, out + table, capacity, result);
	return converter.overran ? misfit(error, "a field lies outside its structure") : 0;
}
