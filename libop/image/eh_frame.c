// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/eh_frame.h"

#include "libop/base/util.h"

/* A pointer's encoding (DW_EH_PE_*) is a format plus a base. */
enum {
	FORMAT = 0x0f,
	WORD = 0x00,
	LEB128 = 0x01,
	DATA2 = 0x02,
	DATA4 = 0x03,
	DATA8 = 0x04,
	SIGNED = 0x08,

	BASE = 0xf0,
	PC_RELATIVE = 0x10,
	ALIGNED = 0x50,
	INDIRECT = 0x80,
};

enum {
	MAX_AUGMENTATION = 16
};

static uint64_t read_number(const struct op_eh_section *section, struct op_cursor *in,
			    uint8_t encoding)
{
	unsigned format = encoding & FORMAT & ~SIGNED;

	if (format == LEB128)
		return encoding & SIGNED ? (uint64_t)op_cursor_signed_varint(in)
					 : op_cursor_varint(in);
	if (format > DATA8) {
		op_cursor_fail(in);
		return 0;
	}
	unsigned size = format == WORD ? section->pointer_size : 2U << (format - DATA2);
	uint64_t value = op_cursor_le(in, size);

	return encoding & SIGNED ? op_signed_bits(value, 8 * size) : value;
}

uint64_t op_eh_pointer(const struct op_eh_section *section, struct op_cursor *in, uint8_t encoding)
{
	uint64_t here = section->address + (uint64_t)(in->at - section->bytes);
	uint64_t value = read_number(section, in, encoding);

	/* The other bases are not in the table, and no toolchain for our machines uses them. */
	if ((encoding & BASE) == PC_RELATIVE)
		value += here;
	else if (encoding & BASE)
		op_cursor_fail(in);
	return section->pointer_size == 4 ? (uint32_t)value : value;
}

/* What follows the length of the record at `offset`. It is empty at the end of the table. */
static struct op_cursor record_at(const struct op_eh_section *frames, size_t offset)
{
	struct op_cursor in = op_cursor_over(frames->bytes, frames->size);

	op_cursor_take(&in, offset);
	uint64_t length = op_cursor_u32(&in);

	return op_cursor_part(&in, length == UINT32_MAX ? op_cursor_u64(&in) : length);
}

static bool read_augmentation(const struct op_eh_section *frames, const char *letters,
			      struct op_cursor data, struct op_cie *cie)
{
	uint8_t encoding;

	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->address_encoding = (uint8_t)op_cursor_le(&data, 1);
			break;
		case 'S':
			cie->signal_frame = true;
			break;
		case 'P': /* the personality routine */
			encoding = (uint8_t)op_cursor_le(&data, 1);
			if ((encoding & BASE & ~INDIRECT) == ALIGNED)
				return false;
			read_number(frames, &data, encoding);
			break;
		case 'L': /* how FDEs point to their exception tables */
			op_cursor_take(&data, 1);
			break;
		case 'B': /* arm64: the second key signs return addresses */
		case 'G': /* arm64: the stack is tagged */
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

static bool read_cie(const struct op_eh_section *frames, size_t offset, struct op_cie *cie,
		     bool *augmented)
{
	struct op_cursor in = record_at(frames, offset);
	uint32_t id = op_cursor_u32(&in);
	uint64_t version = op_cursor_le(&in, 1);

	if (id != (frames->debug ? UINT32_MAX : 0) ||
	    (version != 1 && version != 3 && version != 4) ||
	    !memchr(in.at, 0, OP_MIN(in.left, (size_t)MAX_AUGMENTATION)))
		return false;
	const char *letters = op_cursor_string(&in);

	if (version == 4)
		op_cursor_take(&in, 2); /* the sizes of an address and of a segment */
	*cie = (struct op_cie){ .code_alignment = op_cursor_varint(&in) };
	cie->data_alignment = op_cursor_signed_varint(&in);
	cie->return_register = version == 1 ? op_cursor_le(&in, 1) : op_cursor_varint(&in);
	*augmented = *letters;
	if (*letters && (*letters != 'z' ||
			 !read_augmentation(frames, letters + 1,
					    op_cursor_part(&in, op_cursor_varint(&in)), cie)))
		return false;
	cie->instructions = in;
	return !in.failed;
}

static bool read_fde(const struct op_eh_section *frames, struct op_cursor in, struct op_fde *fde)
{
	size_t here = (size_t)(in.at - frames->bytes), back = op_cursor_u32(&in);
	bool augmented;

	if ((!frames->debug && (!back || back > here)) ||
	    !read_cie(frames, frames->debug ? back : here - back, &fde->cie, &augmented))
		return false;
	fde->start = op_eh_pointer(frames, &in, fde->cie.address_encoding);
	fde->end = fde->start + op_eh_pointer(frames, &in, fde->cie.address_encoding & FORMAT);
	if (augmented)
		op_cursor_take(&in, op_cursor_varint(&in));
	fde->instructions = in;
	return !in.failed && fde->start < fde->end;
}

bool op_eh_frame_next(const struct op_eh_section *frames, size_t *offset, struct op_fde *fde)
{
	for (;;) {
		struct op_cursor record = record_at(frames, *offset);

		if (!record.left)
			return false;
		*offset = (size_t)(record.at - frames->bytes) + record.left;
		if (read_fde(frames, record, fde))
			return true;
	}
}

bool op_eh_frame_address(const struct op_eh_section *header, uint64_t *address)
{
	struct op_cursor in = op_cursor_over(header->bytes, header->size);
	const uint8_t *fields = op_cursor_take(&in, 4); /* the version, and three encodings */

	if (!fields || fields[0] != 1)
		return false;
	*address = op_eh_pointer(header, &in, fields[1]);
	return !in.failed;
}
