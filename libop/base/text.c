// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/text.h"

#include <ctype.h>
#include <string.h>

#include "libop/base/progress.h"

bool op_parse_number(const char *text, uint64_t max, uint64_t *value)
{
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	const char *digits = hex ? text + 2 : text;

	if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
		return false;
	errno = 0;
	uint64_t number = strtoull(digits, NULL, hex ? 16 : 10);

	if (errno || number > max)
		return false;
	*value = number;
	return true;
}

bool op_parse_size(const char *text, uint64_t max, uint64_t *bytes)
{
	static const char units[] = "KMGT";
	size_t length = strspn(text, "0123456789");
	const char *unit =
		text[length] ? strchr(units, toupper((unsigned char)text[length])) : NULL;
	unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
	char digits[24] = "";

	if (length < sizeof(digits))
		memcpy(digits, text, length);
	if (text[length + !!unit] || !op_parse_number(digits, max >> shift, bytes))
		return false;
	*bytes <<= shift;
	return true;
}

bool op_copy_text(char *to, size_t size, const char *from)
{
	size_t length = strnlen(from, size - 1);
	bool whole = !from[length];

	memmove(to, from, length);
	to[length] = '\0';
	return whole;
}

bool op_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool op_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

void op_hex(char *to, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		*to++ = "0123456789abcdef"[bytes[i] >> 4];
		*to++ = "0123456789abcdef"[bytes[i] & 15];
	}
	*to = '\0';
}

const char *op_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

void op_normalize_path(char *path)
{
	bool absolute = *path == '/';
	char *start = path + absolute, *out = start;
	size_t removable = 0; /* components that a ".." can take back */

	for (const char *in = start; *in;) {
		size_t length = strcspn(in, "/");
		const char *next = in + length + (in[length] == '/');
		bool up = length == 2 && in[0] == '.' && in[1] == '.';

		if (up && removable) {
			char *slash = memrchr(start, '/', (size_t)(out - start));

			out = slash ? slash : start;
			removable--;
		} else if (length && !(length == 1 && *in == '.') && !(up && absolute)) {
			if (out != start)
				*out++ = '/';
			memmove(out, in, length);
			out += length;
			removable += !up;
		}
		in = next;
	}
	*out = '\0';
}

int op_list_add(struct op_list *list, const char *text)
{
	char *copy = strdup(text);

	if (copy && !op_vec_push(list, copy))
		return 0;
	free(copy);
	return -1;
}

int op_list_split(struct op_list *list, const char *text)
{
	op_auto_free char *item = malloc(strlen(text) + 1);
	size_t length = 0;

	if (!item)
		return -1;
	for (;; text++) {
		if (text[0] == '\\' && text[1] == ',') {
			item[length++] = *++text;
		} else if (*text && *text != ',') {
			item[length++] = *text;
		} else {
			item[length] = '\0';
			if (length && op_list_add(list, item))
				return -1;
			if (!*text)
				return 0;
			length = 0;
		}
	}
}

bool op_list_has(const struct op_list *list, const char *text)
{
	op_vec_each(item, list)
		if (strcmp(*item, text) == 0)
			return true;
	return false;
}

static int compare_texts(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

void op_list_sort(struct op_list *list)
{
	size_t kept = 0;

	op_vec_sort(list, compare_texts);
	for (size_t i = 0; i < list->len; i++) {
		if (kept && strcmp(list->at[kept - 1], list->at[i]) == 0)
			free(list->at[i]);
		else
			list->at[kept++] = list->at[i];
	}
	list->len = kept;
}

const char *op_list_join(const struct op_list *list, char *to, size_t size)
{
	const size_t tail_room = 32;
	size_t used = 0;

	op_copy_text(to, size, "(none)");
	for (size_t i = 0; i < list->len; i++) {
		if (used + strlen(list->at[i]) + 2 + tail_room > size) {
			snprintf(to + used, size - used,
				 i ? " and %zu more" : "(%zu, too long to list)", list->len - i);
			break;
		}
		used += (size_t)snprintf(to + used, size - used, "%s%s", i ? ", " : "",
					 list->at[i]);
	}
	return to;
}

void op_list_free(struct op_list *list)
{
	op_vec_each(item, list)
		free(*item);
	op_vec_free(list);
}

/* The length of the printable, well-formed UTF-8 character at `text`, or 0. */
size_t op_printable_length(const char *bytes, size_t size)
{
	const uint8_t *text = (const uint8_t *)bytes;
	static const uint32_t smallest[] = { 0, 0, 0xa0, 0x800, 0x10000 };

	if (text[0] < 0x80)
		return text[0] >= ' ' && text[0] != 0x7f;
	size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;

	if (text[0] < 0xc0 || text[0] > 0xf4 || length > size)
		return 0;
	uint32_t code = text[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return code < smallest[length] || code > 0x10ffff || surrogate || reorders ? 0 : length;
}

size_t op_print_escaped(FILE *out, const char *text, size_t size, const char *keep)
{
	size_t written = size, clean_from = 0;

	for (size_t i = 0; i < size;) {
		size_t length = op_printable_length(text + i, size - i);

		if (length || (text[i] && strchr(keep, text[i]))) {
			i += length ? length : 1;
			continue;
		}
		fwrite(text + clean_from, 1, i - clean_from, out);
		fprintf(out, "\\x%02x", (uint8_t)text[i]);
		written += 3;
		clean_from = ++i;
	}
	fwrite(text + clean_from, 1, size - clean_from, out);
	return written;
}

size_t op_print_name(FILE *out, const char *name)
{
	return op_print_escaped(out, name, strlen(name), "");
}

void op_print_message(FILE *out, const char *message)
{
	op_progress_hold();
	op_print_escaped(out, message, strlen(message), "\n\t");
	fputc('\n', out);
	op_progress_release();
}
