// SPDX-License-Identifier: GPL-2.0-or-later
/* The body of an XML report. The functions that return an int return -1 without memory. */
#include "pp/view/xml.h"

#include <inttypes.h>
#include <string.h>

#include "pp/model/graph.h"
#include "pp/view/xml_parts.h"

#define BY PP_BY_APPLICATION_AND_SYMBOL

struct printer {
	struct pp_xml xml;
	const struct pp_profile *profile;
	FILE *out;
	struct pp_graph graph;		       /* empty without stacks */
	struct pp_tally total[PP_MAX_CLASSES]; /* for the threshold */
};

/* Rows by symbol. */
struct run {
	const struct pp_row *at, *end;
};

static void printer_free(struct printer *printer)
{
	op_vec_each(listed, &printer->xml.symbols)
		op_vec_free(&listed->details);
	op_vec_free(&printer->xml.symbols);
	op_map_free(&printer->xml.ids);
	pp_graph_free(&printer->graph);
}

static void open_named(FILE *out, const char *element, const char *name)
{
	fprintf(out, "<%s ", element);
	pp_xml_attribute(out, "name", name);
	fputs(">\n", out);
}

static void print_counts(const struct printer *printer, struct run rows)
{
	for (size_t class = 0; class < printer->profile->classes.len; class ++) {
		uint64_t count = 0;

		for (const struct pp_row *row = rows.at; row < rows.end; row++)
			count = op_add_saturated(count, row->cells[class].count);
		pp_xml_count(&printer->xml, class, count, false);
	}
}

static struct run run_of(const struct pp_row *row)
{
	return (struct run){ row, row + 1 };
}

/* Prints the start of a <symbol>, without its ">". NULL without memory. */
static struct pp_xml_symbol *begin_symbol(struct printer *printer, const struct pp_row *row)
{
	const struct pp_symbol *symbol = pp_row_entry(row)->symbol;
	struct pp_xml *xml = &printer->xml;
	struct op_map_slot *slot = op_map_put(&xml->ids, (uintptr_t)symbol);

	if (!slot || (!slot->number &&
		      op_vec_push(&xml->symbols, ((struct pp_xml_symbol){ .symbol = symbol }))))
		return NULL;
	slot->number = slot->number ?: xml->symbols.len;
	fprintf(printer->out, "<symbol  idref=\"%" PRIu64 "\"", slot->number - 1);
	return &xml->symbols.at[slot->number - 1];
}

static int print_arc(struct printer *printer, const struct pp_row *arc, bool in_module, bool self)
{
	if (in_module)
		open_named(printer->out, "module", pp_row_entry(arc)->image->name);
	if (!begin_symbol(printer, arc))
		return -1;
	fputs(self ? " self=\"true\">\n" : ">\n", printer->out);
	print_counts(printer, run_of(arc));
	fputs(in_module ? "</symbol>\n</module>\n" : "</symbol>\n", printer->out);
	return 0;
}

/* `self` is NULL for callers. */
static int print_arcs(struct printer *printer, struct pp_rows *arcs, const struct pp_row *self,
		      bool in_module)
{
	const char *element = self ? "callees" : "callers";
	struct pp_tally sum[PP_MAX_CLASSES] = { 0 };

	pp_rows_add(printer->profile, arcs->at, arcs->len, sum);
	pp_rows_add(printer->profile, self, self != NULL, sum);
	pp_rows_keep_reaching(arcs, printer->profile, sum, printer->xml.view->threshold);
	pp_rows_sort(arcs, BY, &(struct pp_order){ .reverse = !self });
	fprintf(printer->out, "<%s>\n", element);
	op_vec_each(arc, arcs) {
		if (self && pp_tally_compare(self->cells, arc->cells) > 0) {
			if (print_arc(printer, self, in_module, true))
				return -1;
			self = NULL;
		}
		if (print_arc(printer, arc, in_module, false))
			return -1;
	}
	if (self && print_arc(printer, self, in_module, true))
		return -1;
	fprintf(printer->out, "</%s>\n", element);
	return 0;
}

static int compare_addresses(const void *a, const void *b)
{
	return OP_COMPARE(pp_row_entry(a)->vma, pp_row_entry(b)->vma);
}

static int add_details(struct printer *printer, const struct pp_row *row,
		       struct pp_xml_symbol *listed)
{
	OP_GUARD(pp_rows_free) struct pp_rows addresses = { 0 };
	size_t first = listed->details.len;

	if (pp_row_split(printer->profile, row, PP_BY_ADDRESS, &addresses))
		return -1;
	op_vec_sort(&addresses, compare_addresses);
	for (uint32_t class = 0; class < printer->profile->classes.len; class ++) {
		op_vec_each(address, &addresses) {
			struct pp_xml_detail detail = { pp_row_entry(address), class,
							address->cells[class].count };

			if (detail.count && op_vec_push(&listed->details, detail))
				return -1;
		}
	}
	fprintf(printer->out, " detaillo=\"%zu\" detailhi=\"%zu\"", first, listed->details.len - 1);
	return 0;
}

static int print_symbol(struct printer *printer, const struct pp_row *row, bool in_module)
{
	struct pp_xml_symbol *listed = begin_symbol(printer, row);

	if (!listed || (printer->xml.view->details && add_details(printer, row, listed)))
		return -1;
	fputs(">\n", printer->out);
	if (printer->graph.len) {
		struct pp_neighbours *arcs =
			&printer->graph.at[pp_row_function(printer->profile, row)];

		if (print_arcs(printer, &arcs->callers, NULL, in_module) ||
		    print_arcs(printer, &arcs->callees, row, in_module))
			return -1;
	}
	print_counts(printer, run_of(row));
	fputs("</symbol>\n", printer->out);
	return 0;
}

static const char *image_of(const struct pp_row *row)
{
	return pp_row_entry(row)->image->name;
}

static const char *application_of(const struct pp_row *row)
{
	return pp_row_entry(row)->application->name;
}

/* Takes the first rows of a run that have one name. */
static struct run take(struct run *rows, const char *(*name_of)(const struct pp_row *))
{
	struct run first = { rows->at, rows->at };

	while (first.end < rows->end && name_of(first.end) == name_of(first.at))
		first.end++;
	rows->at = first.end;
	return first;
}

static int print_image(struct printer *printer, struct run rows, bool is_module)
{
	if (is_module)
		open_named(printer->out, "module", image_of(rows.at));
	print_counts(printer, rows);
	for (const struct pp_row *row = rows.at; row < rows.end; row++)
		if (print_symbol(printer, row, is_module))
			return -1;
	fputs(is_module ? "</module>\n" : "", printer->out);
	return 0;
}

/* By application, with its own image first. */
static int compare_symbols(const void *a, const void *b)
{
	return strcmp(application_of(a), application_of(b)) ?:
	       OP_COMPARE(image_of(a) != application_of(a), image_of(b) != application_of(b)) ?:
	       strcmp(image_of(a), image_of(b)) ?:
	       pp_row_compare(a, b, BY, &(struct pp_order){ 0 });
}

static struct run arrange(const struct printer *printer, struct pp_rows *rows)
{
	pp_rows_keep_reaching(rows, printer->profile, printer->total, printer->xml.view->threshold);
	op_vec_sort(rows, compare_symbols);
	return (struct run){ rows->at, rows->len ? rows->at + rows->len : rows->at };
}

static int print_binaries(struct printer *printer)
{
	const struct pp_profile *profile = printer->profile;
	OP_GUARD(pp_rows_free) struct pp_rows symbols = { 0 };

	if (profile->stacks ? pp_graph_functions(profile, false, &symbols) ||
				      pp_graph_arcs(profile, &printer->graph)
			    : pp_row_split(profile, &profile->all, BY, &symbols))
		return -1;
	pp_rows_add(profile, symbols.at, symbols.len, printer->total);
	for (struct run rest = arrange(printer, &symbols); rest.at < rest.end;) {
		struct run binary = take(&rest, application_of);

		open_named(printer->out, "binary", application_of(binary.at));
		while (binary.at < binary.end) {
			struct run image = take(&binary, image_of);

			if (print_image(printer, image,
					image_of(image.at) != application_of(image.at)))
				return -1;
		}
		fputs("</binary>\n", printer->out);
	}
	return 0;
}

static uint64_t tid_of(const struct pp_profile *profile, const struct pp_row *row)
{
	return op_catalog_thread(&profile->reader.catalog, pp_row_entry(row)->place.thread)->tid;
}

static int print_thread(struct printer *printer, const struct pp_row *thread)
{
	OP_GUARD(pp_rows_free) struct pp_rows symbols = { 0 };

	if (pp_row_split(printer->profile, thread, PP_BY_SYMBOL, &symbols))
		return -1;
	fprintf(printer->out, "<thread  tid=\"%" PRIu64 "\">\n", tid_of(printer->profile, thread));
	print_counts(printer, run_of(thread));
	for (struct run rest = arrange(printer, &symbols); rest.at < rest.end;)
		if (print_image(printer, take(&rest, image_of), true))
			return -1;
	fputs("</thread>\n", printer->out);
	return 0;
}

static int compare_processes(const struct pp_profile *profile, const struct pp_row *a,
			     const struct pp_row *b)
{
	return OP_COMPARE(pp_entry_process(profile, pp_row_entry(a))->pid,
			  pp_entry_process(profile, pp_row_entry(b))->pid)
		       ?: strcmp(application_of(a), application_of(b));
}

static int compare_threads(const void *a, const void *b, void *profile)
{
	return compare_processes(profile, a, b)
		       ?: OP_COMPARE(tid_of(profile, a), tid_of(profile, b));
}

static int print_processes(struct printer *printer)
{
	const struct pp_profile *profile = printer->profile;
	OP_GUARD(pp_rows_free) struct pp_rows threads = { 0 };

	if (pp_row_split(profile, &profile->all, PP_BY_APPLICATION_AND_THREAD, &threads))
		return -1;
	pp_rows_add(profile, &profile->all, 1, printer->total);
	if (threads.len > 1)
		qsort_r(threads.at, threads.len, sizeof(*threads.at), compare_threads,
			(void *)profile);
	for (size_t first = 0, end = 0; first < threads.len; first = end) {
		const struct pp_row *process = &threads.at[first];

		fprintf(printer->out, "<process  pid=\"%" PRIu64 "\"",
			pp_entry_process(profile, pp_row_entry(process))->pid);
		pp_xml_attribute(printer->out, "name", application_of(process));
		fputs(">\n", printer->out);
		while (end < threads.len && !compare_processes(profile, process, &threads.at[end]))
			print_counts(printer, run_of(&threads.at[end++]));
		for (size_t i = first; i < end; i++)
			if (print_thread(printer, &threads.at[i]))
				return -1;
		fputs("</process>\n", printer->out);
	}
	return 0;
}

int pp_print_xml(const struct pp_view *view, const struct pp_xml_options *options,
		 struct op_error *error)
{
	OP_GUARD(printer_free)
	struct printer printer = { { .view = view, .options = options },
				   view->profile,
				   .out = view->out };

	pp_xml_head(&printer.xml);
	if ((options->by_thread ? print_processes : print_binaries)(&printer) ||
	    pp_xml_tables(&printer.xml))
		return op_fail_memory(error);
	return 0;
}
