// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/space.h"

#include <string.h>

#include "libop/base/text.h"

bool op_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//", "/dev/zero", "/SYSV", "/anon_hugepage",
						"/memfd:" };

	if (path[0] != '/')
		return true;
	for (size_t i = 0; i < OP_COUNT(prefixes); i++)
		if (path[1] == prefixes[i][1] && op_starts_with(path, prefixes[i]))
			return true;
	return op_starts_with(op_base_name(path), "libhugetlbfs.tmp.");
}

struct op_region *op_region_create(const struct op_map_record *map)
{
	enum op_image_kind kind = OP_IMAGE_FILE;
	const char *path = map->path;

	if (strcmp(path, "[vdso]") == 0) {
		kind = OP_IMAGE_VDSO;
	} else if (op_path_is_anonymous(path) && !map->identity) {
		kind = OP_IMAGE_ANONYMOUS;
		path = path[0] == '[' ? path : "anon";
	}
	size_t length = strlen(path) - (op_ends_with(path, OP_DELETED) ? strlen(OP_DELETED) : 0);
	struct op_region *region = malloc(sizeof(*region) + length + 1);

	if (!region)
		return NULL;
	*region = (struct op_region){
		.references = 1,
		.kind = kind,
		.start = map->start,
		.end = op_add_saturated(map->start, map->size),
		.device = map->device,
		.inode = map->inode,
		.deleted = path[length],
		.generation = map->generation,
		.build_id = map->identity ? strdup(map->identity) : NULL,
	};
	op_copy_text(region->path, length + 1, path);
	if (map->identity && !region->build_id) {
		free(region);
		return NULL;
	}
	return region;
}

struct op_region *op_region_hold(struct op_region *region)
{
	if (region)
		region->references++;
	return region;
}

void op_region_release(struct op_region *region)
{
	if (region && --region->references == 0) {
		free(region->build_id);
		free(region->identity);
		free(region);
	}
}

bool op_region_same_file(const struct op_region *a, const struct op_region *b)
{
	return a->kind == OP_IMAGE_FILE && a->inode == b->inode && strcmp(a->path, b->path) == 0;
}

/* The index of the first mapping that ends after the address. */
static size_t first_after(const struct op_space *space, uint64_t address)
{
	size_t low = 0, high = space->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->at[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct op_mapping *op_space_after(const struct op_space *space, uint64_t address)
{
	size_t i = first_after(space, address);

	return i < space->len ? &space->at[i] : NULL;
}

const struct op_mapping *op_space_find(const struct op_space *space, uint64_t address)
{
	const struct op_mapping *mapping = op_space_after(space, address);

	return mapping && mapping->start <= address ? mapping : NULL;
}

int op_space_map(struct op_space *space, const struct op_mapping *mapping)
{
	size_t old_len = space->len, first = first_after(space, mapping->start), end = first;
	struct op_mapping pieces[3];
	size_t count = 0;

	if (mapping->start >= mapping->end)
		return 0;
	while (end < old_len && space->at[end].start < mapping->end)
		end++;
	if (!op_vec_extend(space, 2))
		return -1;

	/* [first, end) is overlapped; what sticks out on either side survives. */
	if (first < end && space->at[first].start < mapping->start) {
		pieces[count] = space->at[first];
		pieces[count++].end = mapping->start;
	}
	pieces[count++] = *mapping;
	if (first < end && space->at[end - 1].end > mapping->end) {
		pieces[count] = space->at[end - 1];
		pieces[count].offset += mapping->end - pieces[count].start;
		pieces[count++].start = mapping->end;
	}
	for (size_t i = 0; i < count; i++)
		op_region_hold(pieces[i].region);
	for (size_t i = first; i < end; i++)
		op_region_release(space->at[i].region);
	memmove(space->at + first + count, space->at + end, (old_len - end) * sizeof(*pieces));
	memcpy(space->at + first, pieces, count * sizeof(*pieces));
	space->len = old_len - (end - first) + count;
	return 0;
}

int op_space_copy(struct op_space *empty, const struct op_space *from)
{
	if (!op_vec_extend(empty, from->len))
		return -1;
	for (size_t i = 0; i < from->len; i++) {
		empty->at[i] = from->at[i];
		op_region_hold(from->at[i].region);
	}
	return 0;
}

void op_space_free(struct op_space *space)
{
	op_vec_each(mapping, space)
		op_region_release(mapping->region);
	op_vec_free(space);
}
