// SPDX-License-Identifier: GPL-2.0-or-later
/* What each fuzz target defines. Its seeds are in corpus/, in a folder of its name. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
