// SPDX-License-Identifier: GPL-2.0-or-later
/* An image that has no counterpart of the same path gets one by each of these clues in turn. */
#include "pp/model/counterparts.h"

#include <string.h>

enum clue {
	APPLICATION_NAME,
	IMAGE_NAME,
	SYMBOL_NAME,
	BEING_A_PROGRAM,
	CLUES
};

static uint32_t id_of(const struct pp_counterparts *images, const struct pp_image *image)
{
	return op_pool_find(&images->paths, image->stored->path, strlen(image->stored->path));
}

static struct pp_counterpart *record_of(const struct pp_counterparts *images,
					const struct pp_image *image)
{
	return &images->known.at[id_of(images, image) - 1];
}

/* These return -1 without memory. */

static int add_image(struct pp_counterparts *images, const struct pp_image *image, bool old)
{
	uint32_t id = op_pool_add(&images->paths, image->stored->path, strlen(image->stored->path));

	if (!id || (id > images->known.len && !op_vec_add(&images->known)))
		return -1;
	*(old ? &images->known.at[id - 1].in_old : &images->known.at[id - 1].in_new) = true;
	return 0;
}

static int add_images(struct pp_counterparts *images, const struct pp_rows *rows, bool old)
{
	op_vec_each(row, rows)
		if (add_image(images, pp_row_entry(row)->image, old) ||
		    add_image(images, pp_row_entry(row)->application, old))
			return -1;
	return 0;
}

/* What the row tells about an image that is still alone, or NULL. */
static const char *read_clue(const struct pp_counterparts *images, const struct pp_row *row,
			     enum clue clue, const struct pp_image **image)
{
	const struct pp_entry *entry = pp_row_entry(row);

	*image = clue == IMAGE_NAME || clue == SYMBOL_NAME ? entry->image : entry->application;
	const struct pp_counterpart *record = record_of(images, *image);

	if ((record->in_old && record->in_new) || record->taken)
		return NULL;
	if (clue == SYMBOL_NAME)
		return entry->symbol->named ? entry->symbol->name : NULL;
	if (clue == BEING_A_PROGRAM)
		return (*image)->stored->kind == OP_IMAGE_FILE &&
				       !strstr((*image)->short_name, ".so")
			       ? ""
			       : NULL;
	return op_base_name((*image)->stored->path);
}

static void join(struct pp_counterparts *images, const struct pp_image *old,
		 const struct pp_image *new)
{
	if (record_of(images, new)->taken)
		return;
	record_of(images, old)->taken = record_of(images, new)->taken = true;
	record_of(images, old)->becomes = id_of(images, new);
	if (strcmp(old->short_name, new->short_name) != 0)
		op_warn("note: the old profile's %s is compared with the new one's %s.",
			old->short_name, new->short_name);
}

static int follow(struct pp_counterparts *images, const struct pp_rows *old,
		  const struct pp_rows *new, enum clue clue)
{
	OP_GUARD(op_pool_free) struct op_pool clues = { 0 };
	op_auto_map struct op_map owners = { 0 };
	const struct pp_image *image;

	op_vec_each(row, new) {
		const char *text = read_clue(images, row, clue, &image);

		if (!text)
			continue;
		uint32_t id = op_pool_add(&clues, text, strlen(text));
		struct op_map_slot *slot = id ? op_map_put(&owners, id) : NULL;

		if (!slot)
			return -1;
		slot->pointer = slot->pointer ?: (void *)image;
	}
	op_vec_each(row, old) {
		const char *text = read_clue(images, row, clue, &image);
		uint32_t id = text ? op_pool_find(&clues, text, strlen(text)) : 0;

		if (id)
			join(images, image, op_map_pointer(&owners, id));
	}
	return 0;
}

int pp_counterparts_find(struct pp_counterparts *images, const struct pp_rows *old,
			 const struct pp_rows *new)
{
	int result = add_images(images, old, true) ?: add_images(images, new, false);

	for (enum clue clue = 0; !result && clue < CLUES; clue++)
		result = follow(images, old, new, clue);
	return result;
}

uint32_t pp_counterpart(const struct pp_counterparts *images, const struct pp_image *image,
			bool old)
{
	return (old ? record_of(images, image)->becomes : 0) ?: id_of(images, image);
}

void pp_counterparts_free(struct pp_counterparts *images)
{
	op_pool_free(&images->paths);
	op_vec_free(&images->known);
}
