// SPDX-License-Identifier: GPL-2.0-or-later
/* The two panes of one function: its source, and its instructions. */
#include <string.h>

#include "pp/tui/browser.h"
#include "pp/tui/terminal.h"

enum {
	CONTEXT = 3 /* lines around those with samples */
};

struct printer {
	struct tui_browser *browser;
	const struct tui_listing *listing;
	struct tui_list *list;
	const char *title; /* of the file */
};

static void add_remark(struct printer *printer, const char *text)
{
	int width = tui_terminal_width();

	tui_list_wrap(printer->list, TUI_REMARK, text,
		      (width >= TUI_SPLIT_WIDTH ? width / 2 : width) - 3);
}

/* `row` is NULL for a line without samples. */
static void add_source_line(struct printer *printer, const struct tui_file *file, uint32_t number,
			    const struct pp_row *row)
{
	const struct tui_browser *browser = printer->browser;
	struct pp_tally own[PP_MAX_CLASSES];
	struct tui_line line = {
		TUI_ITEM, tui_key(number, file->path), .detail = printer->title, .numbered = number,
		number,	  .file = file->path
	};

	if (!number) {
		line.text = file->path ? "(code of no particular line)" : "(no line information)";
	} else if (file->readable && number <= file->source.starts.len) {
		line.text = pp_source_line(&file->source, number, &line.size);
		line.size -= line.size && line.text[line.size - 1] == '\r';
		line.text = line.size ? line.text : NULL;
	} else if (file->readable) {
		line.text = "(past the end of the file)";
	}
	if (row) {
		pp_row_own_cells(&browser->loader.snapshot->profile, row, PP_BY_LINE, own);
		line.cells[0] = tui_cell(browser, own);
		line.cells[1] = tui_cell(browser, pp_row_reach(row));
	}
	tui_list_add(printer->list, line);
}

static const char *flaw_of(const struct tui_file *file)
{
	if (!file->readable)
		return " (cannot be read)";
	return file->source.changed || file->source.too_short ? " (changed since the build)" : "";
}

static void add_file(struct printer *printer, const struct tui_file *file)
{
	const struct pp_row *next = file->lines, *end = file->lines + file->count;
	size_t length = file->readable ? file->source.starts.len : 0;
	uint32_t sampled = 0, shown = 0;

	printer->title =
		tui_list_text(printer->list, "%s%s", op_base_name(file->path), flaw_of(file));
	tui_list_add(
		printer->list,
		(struct tui_line){ TUI_HEADING, .text = tui_list_text(printer->list, "%s%s",
								      file->path, flaw_of(file)) });
	if (!next->location.line)
		add_source_line(printer, file, 0, next++);
	for (uint32_t number = 1; number <= length; number++) {
		bool inside =
			file->first && number + CONTEXT >= file->first && number <= file->last + 1;

		if (!inside && !(sampled && number - sampled <= CONTEXT) &&
		    !(next < end && next->location.line - number <= CONTEXT))
			continue;
		if (shown && number != shown + 1)
			tui_list_add(printer->list, (struct tui_line){ TUI_REMARK, .text = "..." });
		if (next < end && next->location.line == number)
			sampled = number;
		add_source_line(printer, file, number, sampled == number ? next++ : NULL);
		shown = number;
	}
	for (; next < end; next++)
		add_source_line(printer, file, next->location.line, next);
}

static void list_source(struct printer *printer)
{
	const struct tui_listing *listing = printer->listing;

	printer->list->title = "Source";
	printer->list->number_title = "Line";
	if (!listing->files.at->path)
		add_remark(printer,
			   listing->symbol->image->file
				   ? "No source lines are known. Build with -g, or install "
				     "the debug file."
				   : "No source lines are known without the code's file.");
	op_vec_each(file, &listing->files) {
		printer->title = NULL;
		if (file->path)
			add_file(printer, file);
		for (size_t i = 0; !file->path && i < file->count; i++)
			add_source_line(printer, file, 0, &file->lines[i]);
	}
}

static struct tui_line address_line(const struct printer *printer, uint64_t address,
				    const struct pp_tally *own, const struct pp_tally *inclusive)
{
	bool stacks = tui_has_stacks(printer->browser->loader.snapshot);

	return (struct tui_line){ TUI_ITEM, tui_key(address, "address"),
				  .cells = { tui_cell(printer->browser, own),
					     tui_cell(printer->browser,
						      stacks ? inclusive : NULL) },
				  .numbered = true, address };
}

static void list_addresses(struct printer *printer)
{
	const struct op_error *obstacle = &printer->listing->assembly.obstacle;

	add_remark(printer,
		   tui_list_text(printer->list, "No instructions: %s.",
				 obstacle->code ? obstacle->message
						: "the file has no code at these addresses"));
	op_vec_each(row, &printer->listing->addresses) {
		struct tui_line line =
			address_line(printer, pp_row_entry(row)->vma, row->cells, row->inclusive);

		if (line.cells[0].count || line.cells[1].count)
			tui_list_add(printer->list, line);
	}
}

/* The sampled functions of the image, by their addresses. */
static void map_functions(struct printer *printer, struct op_map *keys)
{
	op_vec_each(function, &printer->browser->loader.snapshot->functions) {
		const struct pp_symbol *symbol = function->symbol;

		if (symbol->image != printer->listing->symbol->image || !symbol->size)
			continue;
		struct op_map_slot *slot = op_map_put(keys, symbol->vma);

		printer->list->failed |= !slot;
		if (slot)
			slot->number = function->key;
	}
}

/* "jne 1139 <heavy+0x10>" need not repeat the name of the function that is shown. */
static const char *shorten(struct printer *printer, const char *text)
{
	const char *name = printer->listing->symbol->name, *label = strstr(text, " <");

	if (!label || !op_starts_with(label + 2, name) || label[2 + strlen(name)] != '+')
		return text;
	return tui_list_text(printer->list, "%.*s%s", (int)(label + 2 - text), text,
			     label + 2 + strlen(name));
}

static void list_instructions(struct printer *printer, const struct pp_function *function)
{
	struct pp_tally rest = tui_cell(printer->browser, function->row->cells);
	uint64_t next = function->instructions.at->code.address;
	op_auto_map struct op_map keys = { 0 };

	map_functions(printer, &keys);
	op_vec_each(instruction, &function->instructions) {
		const struct op_instruction *code = &instruction->code;
		struct tui_line line = address_line(printer, code->address, instruction->cells,
						    instruction->inclusive ?: instruction->cells);
		bool branches = code->reference == OP_JUMPS || code->reference == OP_CALLS;
		const struct op_map_slot *callee =
			branches ? op_map_find(&keys, code->target) : NULL;

		if (code->address != next)
			tui_list_add(printer->list, (struct tui_line){ TUI_REMARK, .text = "..." });
		next = code->address + code->size;
		line.text = shorten(printer, code->text);
		line.frame = printer->listing->frames.at[instruction - function->instructions.at];
		line.link = branches ? code->target : 0;
		line.target = callee ? callee->number : 0;
		tui_list_add(printer->list, line);
		rest.count -= OP_MIN(rest.count, line.cells[0].count);
		rest.weight -= OP_MIN(rest.weight, line.cells[0].weight);
		rest.squares -= OP_MIN(rest.squares, line.cells[0].squares);
	}
	if (rest.count)
		tui_list_add(printer->list,
			     (struct tui_line){ TUI_ITEM, tui_key(0, "rest"), .cells = { rest },
						"(beside no instruction)" });
}

/* Totals get a column only where they add something. */
static void choose_columns(const struct tui_browser *browser, struct tui_list *list)
{
	struct pp_tally whole = tui_cell(browser, tui_whole(browser->loader.snapshot));

	list->columns[0] = (struct tui_column){ "Self", .whole = whole };
	op_vec_each(line, &list->lines)
		if (line->cells[1].count > line->cells[0].count)
			list->columns[1] = (struct tui_column){ "Total", .whole = whole };
}

static void write_caption(struct tui_browser *browser, const struct tui_listing *listing)
{
	const struct tui_snapshot *snapshot = browser->loader.snapshot;
	const struct tui_function *asked = tui_function_by_key(snapshot, listing->key);
	struct pp_tally whole = tui_cell(browser, tui_whole(snapshot));
	struct pp_tally self = tui_cell(browser, listing->function.at->cells);
	struct pp_tally total = tui_cell(browser, listing->function.at->inclusive);
	op_auto_buf struct op_buf text = { 0 };

	if (asked && asked->symbol != listing->symbol)
		op_buf_printf(&text, "inlined in %.200s: ", listing->symbol->name);
	op_buf_printf(&text, "self %s", tui_format_share(&self, &whole).text);
	if (listing->function.at->inclusive)
		op_buf_printf(&text, ", total %s", tui_format_share(&total, &whole).text);
	op_copy_text(browser->caption, sizeof(browser->caption), op_buf_text(&text));
}

void tui_list_code(struct tui_browser *browser)
{
	const struct tui_listing *listing = tui_open_listing(browser);
	struct printer printer = { browser, listing, .list = &browser->lists[TUI_SOURCE] };

	if (!listing || listing->error.code || !listing->symbol) {
		tui_explain(&browser->lists[tui_here(browser)->pane],
			    !listing ? "Reading the code..."
			    : listing->error.code
				    ? listing->error.message
				    : "The chosen samples have none in this function.");
		return;
	}
	list_source(&printer);
	choose_columns(browser, printer.list);
	printer.list = &browser->lists[TUI_ASSEMBLY];
	printer.list->title = "Assembly";
	printer.list->number_title = listing->symbol->image->file ? "Address" : "Offset";
	printer.list->hexadecimal = true;
	if (tui_instructions(listing))
		list_instructions(&printer, tui_instructions(listing));
	else
		list_addresses(&printer);
	choose_columns(browser, printer.list);
	write_caption(browser, listing);
}
