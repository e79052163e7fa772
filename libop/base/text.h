// SPDX-License-Identifier: GPL-2.0-or-later
/* Text from users and from untrusted files: numbers, comma lists, paths and safe printing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "libop/base/util.h"
#include "libop/base/vec.h"

/* A whole string as a decimal or 0x number of at most `max`. No sign, blanks or octal. */
bool op_parse_number(const char *text, uint64_t max, uint64_t *value);
/* The same for a decimal number of bytes, which may end in K, M, G or T. */
bool op_parse_size(const char *text, uint64_t max, uint64_t *bytes);

/* Copies as much as fits, always with a NUL. Returns whether all of it did. */
bool op_copy_text(char *to, size_t size, const char *from);
bool op_starts_with(const char *text, const char *prefix);
bool op_ends_with(const char *text, const char *suffix);
/* Writes 2 * size digits and a NUL. */
void op_hex(char *to, const uint8_t *bytes, size_t size);

const char *op_base_name(const char *path);
/* Removes "//", "." and ".." in place, without asking the file system. */
void op_normalize_path(char *path);

/* A list of strings that it owns. */
struct op_list {
	char **at;
	size_t len, cap;
};

/* These return -1 without memory. */
int op_list_add(struct op_list *list, const char *text);
/* Adds the non-empty items of a comma list, in which "\," is a comma. */
int op_list_split(struct op_list *list, const char *text);
bool op_list_has(const struct op_list *list, const char *text);
/* Sorts the list as strverscmp() does, which is not the order of strcmp(), and drops repeats. */
void op_list_sort(struct op_list *list);
/* Writes "a, b, c" to `to`, ending in "and N more" if it cannot hold them all. Returns `to`. */
const char *op_list_join(const struct op_list *list, char *to, size_t size);
void op_list_free(struct op_list *list);

#define op_auto_list OP_GUARD(op_list_free)

/* The bytes of the first character, or 0 if that is a control code or invalid UTF-8. */
size_t op_printable_length(const char *bytes, size_t size);
/*
 * Prints untrusted bytes so that they cannot steer a terminal or break a row: control codes and
 * invalid UTF-8 become \xNN, except the characters in `keep`. Returns the bytes written.
 */
size_t op_print_escaped(FILE *out, const char *text, size_t size, const char *keep);
size_t op_print_name(FILE *out, const char *name);
/* A message, which may span lines, and a final newline. */
void op_print_message(FILE *out, const char *message);
