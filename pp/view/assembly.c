// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/assembly.h"

#include <inttypes.h>
#include <string.h>

#include "pp/model/inclusive.h"
#include "pp/view/format.h"
#include "pp/view/interleave.h"

enum {
	/* With more functions than this, OProfile lists an image in one piece, by address. */
	MAX_SEPARATE_FUNCTIONS = 50,
	RAW_BYTES_SHOWN = 7, /* what the column of bytes is padded to */
};

struct printer {
	struct pp_page page;
	struct pp_assembly_request request;
	struct pp_interleaver lines;
	uint64_t total, hidden; /* samples: all, and those under the threshold */

	struct pp_assembly assembly;	/* of the image that is being printed */
	const struct op_region *region; /* the last that got a heading */
};

static void printer_free(struct printer *printer)
{
	pp_interleaver_free(&printer->lines);
	pp_assembly_free(&printer->assembly);
}

/* Starts a line without samples. */
static FILE *plain_line(struct printer *printer)
{
	pp_begin_line(&printer->page, (struct pp_margin){ 0 });
	return printer->page.view.out;
}

static void print_file_heading(struct printer *printer)
{
	const struct pp_assembly *assembly = &printer->assembly;

	fputc('\n', plain_line(printer));
	op_print_name(plain_line(printer), assembly->image->name);
	fprintf(printer->page.view.out, ":     file format %s\n",
		op_decoder_format(assembly->disassembler.decoder));
	fputc('\n', plain_line(printer));
	printer->region = NULL;
	pp_interleaver_restart(&printer->lines);
}

static void enter_region(struct printer *printer, const struct op_region *region)
{
	FILE *out = printer->page.view.out;

	if (region == printer->region)
		return;
	printer->region = region;
	fputc('\n', plain_line(printer));
	fputs("Disassembly of ", plain_line(printer));
	if (region->name) {
		fputs("section ", out);
		op_print_name(out, region->name);
	} else {
		fprintf(out, "the segment at 0x%" PRIx64, region->start);
	}
	fputs(":\n", out);
}

static int address_digits(const struct printer *printer)
{
	return gelf_getclass(printer->assembly.code.binary.file.handle) == ELFCLASS32 ? 8 : 16;
}

/* Room for the region's last address and a blank, in steps of four digits. */
static int address_width(const struct printer *printer, const struct op_region *region)
{
	int width = 4;

	while (width < address_digits(printer) && region->end >> 4 * (width - 1))
		width += 4;
	return width;
}

static void print_label(struct printer *printer, const struct pp_function *function,
			uint64_t address)
{
	const char *name = pp_row_entry(function->row)->symbol->name;
	FILE *out = printer->page.view.out;

	fputc('\n', plain_line(printer));
	fprintf(out, "%0*" PRIx64 " <", address_digits(printer), address);
	op_print_name(out, name);
	fputs(">: /* ", out);
	op_print_name(out, name);
	fputs(" total: ", out);
	pp_print_total(&printer->page.view, function->row);
	fputs(" */\n", out);
}

static void print_instruction(struct printer *printer, const struct pp_instruction *instruction)
{
	const struct op_instruction *code = &instruction->code;
	FILE *out = printer->page.view.out;

	pp_begin_line(&printer->page,
		      (struct pp_margin){ instruction->cells,
					  instruction->inclusive ?: instruction->cells });
	fprintf(out, "%*" PRIx64 ":\t", address_width(printer, printer->region), code->address);
	if (printer->page.annotation->objdump.raw_bytes) {
		for (size_t i = 0; i < code->size; i++)
			fprintf(out, "%02x ", code->bytes[i]);
		fprintf(out, "%*s\t", 3 * OP_MAX(RAW_BYTES_SHOWN - (int)code->size, 0), "");
	}
	op_print_escaped(out, code->text, strlen(code->text), "\t");
	pp_end_line(&printer->page, "\n");
}

/* For a function that has instructions. Returns -1 without memory. */
static int print_function(struct printer *printer, const struct pp_function *function)
{
	const struct op_disassembler *disassembler = &printer->assembly.disassembler;
	const struct pp_symbol *symbol = pp_row_entry(function->row)->symbol;
	uint64_t first = function->instructions.at->code.address;
	uint64_t next = symbol->size ? symbol->vma : first;

	enter_region(printer, op_code_region(disassembler, first));
	print_label(printer, function, next);
	op_vec_each(instruction, &function->instructions) {
		if (instruction->code.address != next)
			fputs("\t...\n", plain_line(printer));
		enter_region(printer, op_code_region(disassembler, instruction->code.address));
		if (pp_interleave(&printer->lines, &printer->page, printer->assembly.image,
				  instruction))
			return -1;
		print_instruction(printer, instruction);
		next = instruction->code.address + instruction->code.size;
	}
	if (symbol->size && next - symbol->vma < symbol->size)
		fputs("\t...\n", plain_line(printer));
	return 0;
}

/* The same for a sheet, which has the function even without instructions. */
static int record_function(struct printer *printer, const struct pp_function *function)
{
	const struct pp_row *row = function->row;
	struct pp_record record = pp_record_of("symbol", row, NULL);
	struct pp_page *page = &printer->page;

	page->parent = 0;
	page->parent =
		pp_page_record(page, record, (struct pp_margin){ row->cells, row->inclusive });
	pp_interleaver_restart(&printer->lines);
	record.kind = "instruction";
	op_vec_each(instruction, &function->instructions) {
		if (pp_interleave(&printer->lines, page, printer->assembly.image, instruction))
			return -1;
		record.code = &instruction->code;
		record.address = &instruction->code.address;
		record.location = instruction->location;
		record.text = instruction->code.text;
		record.text_size = strlen(record.text);
		pp_page_record(page, record,
			       (struct pp_margin){ instruction->cells, instruction->inclusive });
	}
	return 0;
}

static void state_shortfalls(const struct printer *printer, const char *name)
{
	const struct pp_assembly *assembly = &printer->assembly;

	if (assembly->unplaced)
		op_warn("note: %s in %s are beside no instruction: %s.",
			pp_format_portion(assembly->unplaced, printer->total).text, name,
			assembly->obstacle.code ? assembly->obstacle.message
						: "the file has no code at their addresses");
	if (assembly->misaligned)
		op_warn("note: %s in %s lie inside an instruction, and count towards it. The code "
			"was "
			"patched as it ran, jumps past a prefix or is mixed with data.",
			pp_format_portion(assembly->misaligned, printer->total).text, name);
	if (assembly->lineless)
		op_warn("note: %s in %s have no line information. Build with -g, or install the "
			"debug file.",
			pp_format_portion(assembly->lineless, printer->total).text, name);
	if (assembly->abridged)
		op_warn("note: the functions of %s exceed the limit of %d MiB, so some show only "
			"their sampled instructions. Choose fewer with -t or -i.",
			name, PP_MAX_DISASSEMBLED >> 20);
}

static int print_image(struct printer *printer, const struct pp_row *image, struct op_error *error)
{
	const struct pp_view *view = &printer->page.view;
	OP_GUARD(pp_rows_free) struct pp_rows symbols = { 0 };
	size_t shown = 0;

	if (pp_row_split(view->profile, image, PP_BY_SYMBOL, &symbols) ||
	    pp_rows_charge(view->profile, &symbols))
		return op_fail_memory(error);
	pp_rows_keep_above(&symbols, view->profile, view->threshold);
	if (!symbols.len)
		return 0;
	bool one_piece = symbols.len > MAX_SEPARATE_FUNCTIONS;

	pp_rows_sort(&symbols, PP_BY_SYMBOL,
		     &(struct pp_order){ .keys = { PP_SORT_VMA }, .count = one_piece });
	pp_assembly_free(&printer->assembly);
	printer->assembly = (struct pp_assembly){ 0 };
	if (pp_assembly_load(&printer->assembly, view->profile, &symbols, &printer->request, error))
		return -1;
	op_vec_each(function, &printer->assembly.functions) {
		printer->hidden -=
			OP_MIN(printer->hidden, pp_row_samples(view->profile, function->row));
		if (view->sheet && record_function(printer, function))
			return op_fail_memory(error);
		if (view->sheet || !function->instructions.len)
			continue;
		if (!shown)
			pp_print_banner(view, printer->page.annotation);
		if (!shown++ || !one_piece)
			print_file_heading(printer);
		if (print_function(printer, function))
			return op_fail_memory(error);
	}
	state_shortfalls(printer, pp_row_entry(image)->image->name);
	return 0;
}

int pp_print_assembly(const struct pp_view *view, const struct pp_request *request,
		      const struct pp_annotation *annotation, struct op_error *error)
{
	const struct pp_objdump *objdump = &annotation->objdump;
	const struct pp_profile *profile = view->profile;
	OP_GUARD(pp_rows_free) struct pp_rows images = { 0 };
	OP_GUARD(printer_free)
	struct printer printer = {
		.page = pp_page_on(view, annotation, view->out),
		.request = { request, objdump->options, .context = annotation->context },
		.total = pp_row_samples(profile, &profile->all),
	};

	printer.hidden = printer.total;
	if (annotation->source || objdump->source || objdump->line_numbers)
		printer.request.sources = &printer.lines.sources;
	if (pp_row_split(profile, &profile->all, PP_BY_BUILD, &images))
		return op_fail_memory(error);
	pp_rows_sort(&images, PP_BY_BUILD, &(struct pp_order){ 0 });
	op_vec_each(image, &images)
		if (print_image(&printer, image, error))
			return -1;
	if (printer.hidden)
		op_warn("note: %s are in functions that the threshold leaves out.",
			pp_format_portion(printer.hidden, printer.total).text);
	return 0;
}
