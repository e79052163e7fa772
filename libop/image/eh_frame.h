// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the records of .eh_frame, as the Linux Standard Base describes them. It works on plain
 * bytes, allocates nothing and takes constant time per record, so the root daemon can use it too.
 */
#pragma once

#include "libop/base/cursor.h"

/* The contents of .eh_frame or .eh_frame_hdr. */
struct op_eh_section {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;      /* at link time */
	unsigned pointer_size; /* 4 or 8 */
	bool debug;	       /* it is .debug_frame, which differs in details */
};

/* What a group of FDEs shares. */
struct op_cie {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint8_t address_encoding; /* of the FDE's range, and of DW_CFA_set_loc */
	bool signal_frame;
	struct op_cursor instructions;
};

/* How to unwind one range of code. */
struct op_fde {
	uint64_t start, end; /* at link time; never empty */
	struct op_cursor instructions;
	struct op_cie cie;
};

/*
 * Reads the next FDE from *offset, which starts at 0, and steps past it. It skips those that are
 * damaged or of an unknown kind. False at the end of the table.
 */
bool op_eh_frame_next(const struct op_eh_section *frames, size_t *offset, struct op_fde *fde);
/* The address of .eh_frame, from .eh_frame_hdr. Program headers locate only the second. */
bool op_eh_frame_address(const struct op_eh_section *header, uint64_t *address);

/* It reads from within the section, and fails the cursor on what it cannot. */
uint64_t op_eh_pointer(const struct op_eh_section *section, struct op_cursor *in, uint8_t encoding);
