// SPDX-License-Identifier: GPL-2.0-or-later
/* MiniDebugInfo: the symbols that .dynsym lacks, as an xz-compressed ELF file in a section. */
#pragma once

#include "libop/image/binary.h"

/* Opens binary->mini if there is such a section. It warns of one that it cannot use. */
void op_mini_debug_open(struct op_binary *binary);
