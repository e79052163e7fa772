// SPDX-License-Identifier: GPL-2.0-or-later
/* Data for a page's script: deflated, and in base64, so that no byte of it can end its element. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A stream that fills an element of that ID, which closing it ends. NULL without memory. */
FILE *pp_block_open(FILE *page, const char *id, bool text);
