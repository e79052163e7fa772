// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/values/values.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "libop/base/text.h"
#include "libop/values/shape.h"

/* A number of no known type is more likely an address or a set of flags beyond this. */
#define MAX_GUESSED_DECIMAL 100000

struct item {
	uint64_t storage, style, detail, names;
};

/* Some supported machines have no 128-bit type. */
struct bits {
	uint64_t low, high;
	unsigned size;
};

struct printer {
	const struct op_value_context *context;
	struct op_cursor values;
	struct op_buf *out;
	uint64_t length; /* of the next string, or UINT64_MAX */
};

static void put(struct op_buf *out, const char *text)
{
	op_buf_put(out, text, strlen(text));
}

static void put_name(struct op_buf *out, const char *name)
{
	op_buf_printf(out, "%.*s", OP_SHAPE_MAX_TEXT, name);
}

static void put_hex(struct op_buf *out, uint64_t value)
{
	op_buf_printf(out, "%#" PRIx64, value);
}

static void put_escaped(struct op_buf *out, const char *text, size_t size, char quote)
{
	static const char codes[] = "\a\b\t\n\v\f\r\\", letters[] = "abtnvfr\\";

	op_buf_put(out, &quote, 1);
	for (size_t at = 0, length; at < size; at += length ?: 1) {
		const char *code = text[at] ? strchr(codes, text[at]) : NULL;

		length = op_printable_length(text + at, size - at);
		if (code || text[at] == quote)
			op_buf_printf(out, "\\%c", code ? letters[code - codes] : quote);
		else if (length)
			op_buf_put(out, text + at, length);
		else if (!text[at] && size == 1)
			put(out, "\\0");
		else
			op_buf_printf(out, "\\x%02x", (uint8_t)text[at]);
	}
	op_buf_put(out, &quote, 1);
}

static void put_decimal(struct op_buf *out, struct bits bits, bool is_signed)
{
	char digits[41], *first = digits + sizeof(digits);

	if (is_signed && bits.size <= 8) {
		bits.low = op_signed_bits(bits.low, 8 * bits.size);
		bits.high = -(bits.low >> 63);
	}
	bool negative = is_signed && bits.high >> 63;

	if (negative) {
		bits.high = ~bits.high + !bits.low;
		bits.low = -bits.low;
	}
	do {
		uint64_t middle = (bits.high % 10) << 32 | bits.low >> 32;
		uint64_t bottom = (middle % 10) << 32 | (uint32_t)bits.low;

		bits.high /= 10;
		bits.low = (middle / 10) << 32 | bottom / 10;
		*--first = (char)('0' + bottom % 10);
	} while (bits.low || bits.high);
	if (negative)
		*--first = '-';
	op_buf_put(out, first, (size_t)(digits + sizeof(digits) - first));
}

/* A negative int has only 32 bits set in its register. */
static void put_guessed(struct op_buf *out, struct bits bits)
{
	int64_t value =
		(int64_t)op_signed_bits(bits.low, bits.low >> 32 ? 64 : 8 * OP_MIN(bits.size, 4));

	if (value >= -MAX_GUESSED_DECIMAL && value <= MAX_GUESSED_DECIMAL)
		op_buf_printf(out, "%" PRId64, value);
	else
		put_hex(out, bits.low);
}

/* x87's format and binary128 share the sign and the exponent, which are the bits of `top`. */
static long double wide_float(uint64_t mantissa, unsigned top)
{
	int exponent = (int)(top & 0x7fff);
	long double value = exponent != 0x7fff ? ldexpl(mantissa, (exponent ?: 1) - 16383 - 63)
			    : mantissa << 1    ? NAN
					       : INFINITY;

	return top & 0x8000 ? -value : value;
}

static long double float_value(struct bits bits)
{
	unsigned top = (unsigned)(bits.high >> 48);
	double wide;
	float narrow;

	switch (bits.size) {
	case sizeof(narrow):
		memcpy(&narrow, &bits.low, sizeof(narrow));
		return narrow;
	case sizeof(wide):
		memcpy(&wide, &bits.low, sizeof(wide));
		return wide;
	case 10:
		return wide_float(bits.low, (unsigned)bits.high);
	default:
		return wide_float((uint64_t)((top & 0x7fff) != 0) << 63 | bits.high << 16 >> 1 |
					  bits.low >> 49,
				  top);
	}
}

/* With no more digits than it takes to tell the number from its neighbours. */
static void put_float(struct op_buf *out, struct bits bits)
{
	long double value = float_value(bits);
	int digits = bits.size == 4 ? FLT_DIG : bits.size == 8 ? DBL_DIG : 18;
	int most = bits.size == 16 ? digits : digits + 3;
	char text[48];

	for (; digits <= most; digits++) {
		snprintf(text, sizeof(text), "%.*Lg", digits, value);
		if (value == (bits.size == 4   ? strtof(text, NULL)
			      : bits.size == 8 ? strtod(text, NULL)
					       : strtold(text, NULL)))
			break;
	}
	put(out, text);
	if (!strpbrk(text, ".en"))
		put(out, ".0");
}

/* False if no name applies. */
static bool put_names(struct op_buf *out, struct op_cursor names, uint64_t value)
{
	size_t start = out->len;
	uint64_t named = 0;

	if (op_cursor_varint(&names) != OP_SHAPE_NAMES)
		return false;
	for (unsigned i = 0; names.left && i < OP_SHAPE_MAX_NAMES; i++) {
		uint64_t bits = op_cursor_varint(&names);
		uint64_t mask = op_cursor_varint(&names) ?: UINT64_MAX;
		const char *name = op_cursor_string(&names);

		if (names.failed || out->len - start > OP_SHAPE_MAX_TEXT)
			break;
		if ((value & mask) != bits || (named & mask))
			continue;
		put(out, named ? "|" : "");
		put_name(out, name);
		named |= mask;
		if (named == UINT64_MAX)
			break;
	}
	if (named && (value & ~named))
		op_buf_printf(out, "|%#" PRIx64, value & ~named);
	return named;
}

static struct bits read_bits(struct op_cursor *values, const struct item *item)
{
	struct bits bits = { op_cursor_varint(values), 0, (unsigned)item->storage };

	if (bits.size > 8) {
		bits.high = op_cursor_varint(values) & UINT64_MAX >> (128 - 8 * bits.size);
		return bits;
	}
	bits.low &= UINT64_MAX >> (64 - 8 * bits.size);
	if (item->detail < bits.size) {
		bits.low >>= 8 * item->detail;
		bits.size -= (unsigned)item->detail;
	}
	return bits;
}

static struct bits constant_bits(const struct item *item)
{
	unsigned size = (unsigned)item->storage - OP_STORED_CONSTANT;

	return (struct bits){ item->detail & UINT64_MAX >> (64 - 8 * size), 0, size };
}

static void print_bits(struct printer *printer, const struct item *item, struct bits bits)
{
	const struct op_value_context *context = printer->context;
	struct op_buf *out = printer->out;
	bool narrow = bits.size <= 8;
	char character = (char)bits.low;

	if (item->names && narrow &&
	    put_names(out, context->shape(context->context, item->names), bits.low))
		return;
	if (item->style == OP_STYLE_SIGNED || item->style == OP_STYLE_UNSIGNED)
		put_decimal(out, bits, item->style == OP_STYLE_SIGNED);
	else if (item->style == OP_STYLE_FLOAT &&
		 (bits.size == 4 || bits.size == 8 || bits.size == 10 || bits.size == 16))
		put_float(out, bits);
	else if (bits.high)
		op_buf_printf(out, "%#" PRIx64 "%016" PRIx64, bits.high, bits.low);
	else if (item->style == OP_STYLE_GUESSED && narrow)
		put_guessed(out, bits);
	else if (item->style == OP_STYLE_OCTAL)
		op_buf_printf(out, "%#" PRIo64, bits.low);
	else if (item->style == OP_STYLE_BOOLEAN && bits.low <= 1)
		put(out, bits.low ? "true" : "false");
	else if (item->style == OP_STYLE_CHARACTER && bits.low <= UINT8_MAX)
		put_escaped(out, &character, 1, '\'');
	else
		put_hex(out, bits.low);
}

static void print_pointer(struct printer *printer)
{
	const struct op_value_context *context = printer->context;
	uint64_t address = op_cursor_varint(&printer->values);
	uint64_t symbol = op_cursor_varint(&printer->values);
	const char *name = symbol ? context->symbol(context->context, symbol) : NULL;

	if (name) {
		put(printer->out, "&");
		put_name(printer->out, name);
	} else {
		put_hex(printer->out, address);
	}
}

static void print_string(struct printer *printer)
{
	uint64_t head = op_cursor_varint(&printer->values), length = printer->length;

	printer->length = UINT64_MAX;
	if (!head) {
		uint64_t address = op_cursor_varint(&printer->values);

		/* An empty slice in Rust has a pointer that leads nowhere. */
		if (length && address)
			put_hex(printer->out, address);
		else
			put(printer->out, length ? "NULL" : "\"\"");
		return;
	}
	struct op_cursor text = op_cursor_part(&printer->values, (head - 1) / 2);
	size_t shown = (size_t)OP_MIN(OP_MIN(text.left, length), OP_SHAPE_MAX_TEXT);

	put_escaped(printer->out, (const char *)text.at, shown, '"');
	if (length == UINT64_MAX ? (head - 1) % 2 || shown < text.left : shown < length)
		put(printer->out, "...");
}

static void print_item(struct printer *printer, const struct item *item)
{
	size_t start = printer->out->len;

	if (item->storage == OP_STORED_NOTHING) {
		put(printer->out, item->style == OP_STYLE_OPEN	    ? "{"
				  : item->style == OP_STYLE_CLOSE   ? "}"
				  : item->style == OP_STYLE_OMITTED ? "..."
								    : "?");
		return;
	}
	if (item->storage <= OP_STORED_MAX_BITS)
		print_bits(printer, item, read_bits(&printer->values, item));
	else if (item->storage == OP_STORED_POINTER)
		print_pointer(printer);
	else if (item->storage == OP_STORED_STRING)
		print_string(printer);
	else if (item->storage > OP_STORED_CONSTANT && item->storage <= OP_STORED_CONSTANT + 8)
		print_bits(printer, item, constant_bits(item));
	else
		op_cursor_fail(&printer->values); /* its size is unknown, so the rest is lost too */
	if (printer->values.failed) {
		printer->out->len = start;
		put(printer->out, "?");
	}
}

void op_values_print(const struct op_value_context *context, uint64_t shape, bool result,
		     struct op_cursor values, struct op_buf *out)
{
	struct printer printer = { context, values, out, UINT64_MAX };
	struct op_cursor in = context->shape(context->context, shape);
	bool first = true;

	if (op_cursor_varint(&in) != OP_SHAPE_SIGNATURE)
		op_cursor_fail(&in);
	struct op_cursor items = op_cursor_part(&in, op_cursor_varint(&in));

	if (result)
		items = op_cursor_part(&in, op_cursor_varint(&in));
	for (unsigned count = 0; items.left && count < OP_SHAPE_MAX_ITEMS; count++) {
		struct item item;

		item.storage = op_cursor_varint(&items);
		item.style = op_cursor_varint(&items);
		item.detail = op_cursor_varint(&items);
		item.names = op_cursor_varint(&items);
		if (items.failed)
			break;
		if (item.style == OP_STYLE_LENGTH && item.storage && item.storage <= 8) {
			printer.length = read_bits(&printer.values, &item).low;
			continue;
		}
		if (!first && item.style != OP_STYLE_CLOSE)
			put(out, ", ");
		print_item(&printer, &item);
		first = item.style == OP_STYLE_OPEN;
	}
	if (items.failed || items.left)
		put(out, first ? "?" : ", ?");
}
