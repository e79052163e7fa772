// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks for a separate debug file where GDB does, by build ID and by .gnu_debuglink. */
#pragma once

#include "libop/image/binary.h"

/*
 * Opens binary->debug if a file adds to binary->file, which was recorded as `path`, and provably
 * belongs to it. Returns whether the two have all that the search wants.
 */
bool op_debug_file_open(struct op_binary *binary, const struct op_search *search, const char *path);
/* Asks debuginfod for what the two still lack. Returns whether that has come. */
bool op_debug_file_fetch(struct op_binary *binary, const struct op_search *search);
/* Opens binary->shared if .gnu_debugaltlink names a file, and one with its build ID is found. */
bool op_shared_dwarf_open(struct op_binary *binary, const struct op_search *search);
