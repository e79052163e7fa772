// SPDX-License-Identifier: GPL-2.0-or-later
/* The numbers in a shape (doc/calls-format.md). */
#pragma once

enum op_shape_kind {
	OP_SHAPE_SIGNATURE = 1,
	OP_SHAPE_NAMES,
};

/* From 1 to OP_STORED_MAX_BITS, it is so many bytes of bits. */
enum op_storage {
	OP_STORED_NOTHING,
	OP_STORED_MAX_BITS = 16,
	OP_STORED_POINTER,
	OP_STORED_STRING,
	OP_STORED_CONSTANT = 32, /* plus a size of 1 to 8 */
};

enum op_style {
	OP_STYLE_PLAIN, /* bits in hexadecimal; "?" if nothing is stored */
	OP_STYLE_SIGNED,
	OP_STYLE_UNSIGNED,
	OP_STYLE_GUESSED,
	OP_STYLE_OCTAL,
	OP_STYLE_BOOLEAN,
	OP_STYLE_CHARACTER,
	OP_STYLE_FLOAT,
	OP_STYLE_LENGTH, /* of the string that follows */
	OP_STYLE_OPEN,
	OP_STYLE_CLOSE,
	OP_STYLE_OMITTED,
};

enum {
	OP_SHAPE_MAX_ITEMS = 128, /* for a call, and for a return */
	OP_SHAPE_MAX_NAMES = 4096,
	OP_SHAPE_MAX_TEXT = 1024, /* of one string, symbol or set of names, before escaping */
};
