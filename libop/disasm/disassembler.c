// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/disasm/disassembler.h"

#include <inttypes.h>
#include <string.h>

int op_disassembler_open(struct op_disassembler *disassembler,
			 const struct op_disassembly_request *request, struct op_error *error)
{
	disassembler->request = *request;
	if (op_decoder_open(&disassembler->decoder, &request->binary->file, request->options,
			    error))
		return -1;
	if (op_labels_read(&disassembler->labels, request->binary, request->functions))
		return op_fail_memory(error);
	return 0;
}

void op_disassembler_close(struct op_disassembler *disassembler)
{
	op_decoder_close(disassembler->decoder);
	disassembler->decoder = NULL;
	op_labels_free(&disassembler->labels);
	op_pool_free(&disassembler->texts);
	op_map_free(&disassembler->demangled);
	op_buf_free(&disassembler->text);
}

const struct op_region *op_code_region(const struct op_disassembler *disassembler, uint64_t address)
{
	const struct op_region *region = op_regions_find(&disassembler->labels.regions, address);

	return region && region->code ? region : NULL;
}

/* NULL without memory. */
static const char *demangle(struct op_disassembler *disassembler, const char *name)
{
	struct op_map_slot *slot = op_map_put(&disassembler->demangled, (uintptr_t)name);

	if (slot && !slot->pointer)
		slot->pointer = (void *)op_demangle(&disassembler->texts, name,
						    disassembler->request.demangling);
	return slot ? slot->pointer : NULL;
}

static void put_label(struct op_disassembler *disassembler, const struct op_label *label,
		      uint64_t offset)
{
	const struct op_disassembly_request *request = &disassembler->request;
	struct op_buf *text = &disassembler->text;

	if (label->name) {
		const char *name = demangle(disassembler, label->name);

		text->failed |= !name;
		op_buf_printf(text, "<%s%s", name ?: "", label->slot ? "@got" : "");
	} else {
		op_buf_printf(text, "<%s+0x%" PRIx64, request->image, label->start);
	}
	if (offset > INT64_MAX)
		op_buf_printf(text, "-0x%" PRIx64, -offset);
	else if (offset)
		op_buf_printf(text, "+0x%" PRIx64, offset);
	op_buf_put(text, ">", 1);
}

static void put_address(struct op_disassembler *disassembler, uint64_t address)
{
	struct op_label label;
	bool named = op_labels_find(&disassembler->labels, address, &label);

	op_buf_printf(&disassembler->text, named ? "%" PRIx64 " " : "0x%" PRIx64, address);
	if (named)
		put_label(disassembler, &label, address - label.start);
}

/* In a module the field still holds zero, which would read as a call of the next instruction. */
static void put_relocated(struct op_disassembler *disassembler,
			  const struct op_relocation *relocation,
			  struct op_instruction *instruction)
{
	uint64_t offset = relocation->addend;

	if (relocation->from_end)
		offset += instruction->address + instruction->size - relocation->address;
	instruction->reference = instruction->reference ?: OP_REFERS_TO_DATA;
	instruction->target = relocation->placed ? relocation->value + offset : OP_NO_TARGET;
	if (relocation->placed)
		put_address(disassembler, instruction->target);
	else
		put_label(disassembler, &(struct op_label){ .name = relocation->symbol }, offset);
}

static const char *compose(struct op_disassembler *disassembler, const struct op_decoded *decoded,
			   struct op_instruction *instruction)
{
	const struct op_relocation *relocation = op_labels_relocation(
		&disassembler->labels, instruction->address, instruction->size);
	size_t split = decoded->reference ? decoded->target_at : strlen(decoded->text);
	struct op_buf *text = &disassembler->text;

	if (!decoded->reference && !relocation)
		return decoded->text;
	text->len = 0;
	op_buf_put(text, decoded->text, split);
	if (!decoded->reference)
		op_buf_printf(text, "        # ");
	if (relocation)
		put_relocated(disassembler, relocation, instruction);
	else
		put_address(disassembler, decoded->target);
	op_buf_printf(text, "%s", decoded->text + split);
	return op_buf_text(text);
}

static void decode(struct op_disassembler *disassembler, const struct op_region *region,
		   uint64_t end, struct op_instruction *instruction, struct op_decoded *decoded)
{
	uint64_t address = instruction->address;

	instruction->bytes = region->code + (address - region->start);
	op_decode(disassembler->decoder, address, instruction->bytes,
		  OP_MIN(end, region->end) - address, decoded);
	instruction->size = (uint32_t)decoded->size;
	instruction->reference = decoded->reference;
	instruction->target = decoded->reference ? decoded->target : OP_NO_TARGET;
}

void op_measure_instruction(struct op_disassembler *disassembler, const struct op_region *region,
			    uint64_t address, uint64_t end, struct op_instruction *instruction)
{
	struct op_decoded decoded;

	*instruction = (struct op_instruction){ .address = address };
	decode(disassembler, region, end, instruction, &decoded);
}

int op_disassemble(struct op_disassembler *disassembler, const struct op_region *region,
		   uint64_t address, uint64_t end, struct op_instruction *instruction)
{
	struct op_decoded decoded;

	*instruction = (struct op_instruction){ .address = address };
	decode(disassembler, region, end, instruction, &decoded);
	const char *text = compose(disassembler, &decoded, instruction);

	instruction->text = op_pool_string(&disassembler->texts, text);
	return instruction->text && !disassembler->text.failed ? 0 : -1;
}
