/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Steps through the program headers of an ELF file, for recorders, which give none to libelf. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

struct op_headers {
	int fd;
	bool wide;
	uint64_t at;
	unsigned left;
};

/* False unless it is an ELF file. The descriptor is only borrowed. */
bool op_headers_open(struct op_headers *headers, int fd);
/* False past the last, or past the first 256. */
bool op_headers_next(struct op_headers *headers, Elf64_Phdr *header);
