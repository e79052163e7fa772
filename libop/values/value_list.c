// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/values/value_list.h"

#include <string.h>

/* Two braces, and the mark for what is left out. */
#define SPARE_ITEMS 3

static void add_item(struct op_value_list *list, unsigned storage, enum op_style style,
		     uint64_t detail, uint32_t names)
{
	op_buf_varint(&list->items, storage);
	op_buf_varint(&list->items, style);
	op_buf_varint(&list->items, detail);
	op_buf_varint(&list->items, names);
	list->item_count++;
}

static void add_capture(struct op_value_list *list, enum op_capture_kind kind,
			struct op_place place, unsigned size)
{
	if (list->capture_count == OP_MAX_CAPTURES)
		list->items.failed = true;
	else
		list->captures[list->capture_count++] =
			(struct op_capture){ kind, place.in, (uint8_t)size, place.index };
}

bool op_value_list_has_room(struct op_value_list *list, unsigned parts)
{
	if (!list->is_cut &&
	    (list->capture_count + parts > OP_MAX_CAPTURES ||
	     list->item_count + OP_MAX(parts, 1) + SPARE_ITEMS > OP_SHAPE_MAX_ITEMS)) {
		op_value_list_mark(list, OP_STYLE_OMITTED);
		list->is_cut = true;
	}
	return !list->is_cut;
}

void op_value_list_add(struct op_value_list *list, struct op_scalar scalar, struct op_place place,
		       unsigned skip)
{
	unsigned size = scalar.size + skip;

	if (scalar.kind != OP_CAPTURE_BITS) {
		add_item(list,
			 scalar.kind == OP_CAPTURE_POINTER ? OP_STORED_POINTER : OP_STORED_STRING,
			 OP_STYLE_PLAIN, 0, 0);
		add_capture(list, scalar.kind, place, 8);
		return;
	}
	add_item(list, size, scalar.style, skip, scalar.names);
	if (place.in == OP_IN_INTEGER && size > 8) {
		add_capture(list, scalar.kind, place, 8);
		place.index++;
		size -= 8;
	}
	add_capture(list, scalar.kind, place, size);
}

void op_value_list_add_constant(struct op_value_list *list, struct op_scalar scalar, uint64_t value)
{
	add_item(list, OP_STORED_CONSTANT + scalar.size, scalar.style, value, scalar.names);
}

void op_value_list_mark(struct op_value_list *list, enum op_style style)
{
	add_item(list, OP_STORED_NOTHING, style, 0, 0);
}

void op_value_list_free(struct op_value_list *list)
{
	op_buf_free(&list->items);
}

void op_names_add(struct op_buf *names, uint64_t value, uint64_t mask, const char *name)
{
	if (!names->len)
		op_buf_varint(names, OP_SHAPE_NAMES);
	op_buf_varint(names, value);
	op_buf_varint(names, mask);
	op_buf_printf(names, "%.*s%c", OP_SHAPE_MAX_TEXT, name, 0);
}

uint32_t op_shape_of_names(struct op_pool *shapes, const struct op_buf *names)
{
	return names->failed ? 0 : op_pool_add(shapes, names->data, names->len);
}

uint32_t op_shape_of_lists(struct op_pool *shapes, const struct op_value_list *arguments,
			   const struct op_value_list *result)
{
	const struct op_buf *parts[] = { &arguments->items, &result->items };
	op_auto_buf struct op_buf shape = { 0 };

	op_buf_varint(&shape, OP_SHAPE_SIGNATURE);
	for (size_t i = 0; i < OP_COUNT(parts); i++) {
		shape.failed |= parts[i]->failed;
		op_buf_varint(&shape, parts[i]->len);
		if (parts[i]->len)
			op_buf_put(&shape, parts[i]->data, parts[i]->len);
	}
	return shape.failed ? 0 : op_pool_add(shapes, shape.data, shape.len);
}
