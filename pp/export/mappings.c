// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/mappings.h"

#include "libop/base/file.h"
#include "libop/image/headers.h"

/* The room for each mapping. The low 10 hex digits of an address are thus the link-time one. */
#define SLOT_SIZE (UINT64_C(1) << 40)
#define SMALLEST_PAGE UINT64_C(4096)

uint32_t pp_mappings_add(struct pp_mappings *mappings, const struct pp_entry *site)
{
	const struct pp_image *image = site->image;
	uint64_t bias = site->vma - site->place.offset;
	/* Each generated function is an image, and those of a process share one name. */
	uint64_t key[] = { (uintptr_t)image->name,
			   image->stored->kind == OP_IMAGE_JIT ? 0 : image->id, bias };
	uint32_t id = op_pool_add(&mappings->keys, key, sizeof(key));
	struct pp_mapping new = { image, bias, .first = site->vma };

	if (!id || (id > mappings->all.len && op_vec_push(&mappings->all, new)))
		return 0;
	struct pp_mapping *mapping = &mappings->all.at[id - 1];

	mapping->first = OP_MIN(mapping->first, site->vma);
	mapping->last = OP_MAX(mapping->last, site->vma);
	for (const struct pp_frame *frame = site->frame; frame; frame = frame->outer)
		mapping->has_lines |= frame->location.file != NULL;
	return id;
}

/* When pprof merges profiles, it takes mappings for the same only if their extents are. */
static void widen_to_segment(struct pp_mapping *mapping)
{
	const struct pp_image *image = mapping->image;
	struct op_headers headers;
	Elf64_Phdr header;

	if (!image->file || op_image_in_kernel(image->stored))
		return;
	op_auto_close int fd = op_open_regular(AT_FDCWD, image->file, 0, NULL);

	op_headers_open(&headers, fd);
	while (op_headers_next(&headers, &header)) {
		if (header.p_type != PT_LOAD || header.p_vaddr - header.p_offset != mapping->bias ||
		    mapping->first - header.p_vaddr >= header.p_filesz)
			continue;
		uint64_t past = header.p_vaddr % SMALLEST_PAGE;
		uint64_t last = op_add_saturated(header.p_vaddr, header.p_filesz - 1);

		mapping->first = header.p_vaddr - OP_MIN(past, header.p_offset);
		mapping->last = OP_MAX(mapping->last, last) | (SMALLEST_PAGE - 1);
		return;
	}
}

void pp_mappings_place(struct pp_mappings *mappings)
{
	for (size_t i = 0; i < mappings->all.len; i++) {
		struct pp_mapping *mapping = &mappings->all.at[i];
		bool generated = mapping->image->stored->kind == OP_IMAGE_JIT;

		widen_to_segment(mapping);
		mapping->shift = generated || mapping->last >= SLOT_SIZE ? 0 : i * SLOT_SIZE;
		mapping->file_offset = generated ? 0 : mapping->first - mapping->bias;
	}
}

void pp_mappings_free(struct pp_mappings *mappings)
{
	op_vec_free(&mappings->all);
	op_pool_free(&mappings->keys);
}
