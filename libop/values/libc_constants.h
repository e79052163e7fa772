// SPDX-License-Identifier: GPL-2.0-or-later
/* The names of the C library's constants, by their letter in libc_signatures.c. */
#pragma once

#include "libop/base/buf.h"

/* Appends a shape of names; nothing if the letter has none. */
void op_libc_constants(char letter, struct op_buf *names);
