// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <string.h>

#include "pp/view/format.h"
#include "pp/view/sheet.h"
#include "pp/view/view.h"

enum {
	TITLE_WIDTH = 17
};

static void print_headings(const struct pp_view *view, const char *indent)
{
	const struct pp_profile *profile = view->profile;
	int width = TITLE_WIDTH + (view->confidence ? PP_INTERVAL_WIDTH + 1 : 0);
	FILE *out = view->out;
	char title[64];

	if (view->no_header)
		return;
	fputs(indent, out);
	op_vec_each(class, &profile->classes) {
		pp_class_title(profile, class, title, sizeof(title));
		if ((int)strlen(title) > width)
			memcpy(title + width - 3, "...", sizeof("..."));
		fprintf(out, "%*s", width - (int)strlen(title), "");
		op_print_name(out, title);
		fputc('|', out);
	}
	fprintf(out, "\n%s", indent);
	for (size_t i = 0; i < profile->classes.len; i++) {
		fputs("  samples|      %|", out);
		if (view->confidence)
			fprintf(out, "%*s|", PP_INTERVAL_WIDTH, PP_INTERVAL_HEADING);
	}
	fprintf(out, "\n%s", indent);
	for (size_t i = 0; i < profile->classes.len * (size_t)(width + 1); i++)
		fputc('-', out);
	fputc('\n', out);
}

/* An application, or with a parent one of its images. */
static void print_row(const struct pp_view *view, size_t parent, const struct pp_row *row,
		      const struct pp_row *whole)
{
	const struct pp_entry *entry = pp_row_entry(row);
	const struct pp_image *image = parent ? entry->image : entry->application;

	if (view->sheet) {
		pp_sheet_add(view->sheet,
			     (struct pp_record){ parent ? "image" : "application", parent,
						 entry->application, parent ? image : NULL,
						 .own = row->cells, .whole = whole->cells });
		return;
	}
	fputs(parent ? "\t" : "", view->out);
	for (size_t i = 0; i < view->profile->classes.len; i++) {
		const struct pp_tally *cell = &row->cells[i], *total = &whole->cells[i];

		fprintf(view->out, "%9" PRIu64 " %s ", cell->count,
			pp_format_share(cell, total).text);
		if (view->confidence)
			fprintf(view->out, "%*s ", PP_INTERVAL_WIDTH,
				pp_format_interval(cell, total).text);
	}
	op_print_name(view->out, pp_image_name(view, image));
	fputc('\n', view->out);
}

/* Returns -1 without memory. */
static int print_dependents(const struct pp_view *view, const struct pp_row *application)
{
	const struct pp_row *whole = view->global_percent ? &view->profile->all : application;
	const struct pp_entry *first = pp_row_entry(application);
	OP_GUARD(pp_rows_free) struct pp_rows images = { 0 };
	size_t parent = view->sheet ? view->sheet->rows : 1;

	if (pp_row_split(view->profile, application, PP_BY_IMAGE, &images))
		return -1;
	if (!view->sheet && images.len == 1 && first->image->name == first->application->name)
		return 0;
	pp_rows_sort(&images, PP_BY_IMAGE, &view->order);
	print_headings(view, "\t");
	op_vec_each(row, &images)
		print_row(view, parent, row, whole);
	return 0;
}

int pp_print_summary(const struct pp_view *view, struct op_error *error)
{
	const struct pp_profile *profile = view->profile;
	OP_GUARD(pp_rows_free) struct pp_rows applications = { 0 };

	if (pp_row_split(profile, &profile->all, PP_BY_APPLICATION, &applications))
		return op_fail_memory(error);
	pp_rows_keep_above(&applications, profile, view->threshold);
	pp_rows_sort(&applications, PP_BY_APPLICATION, &view->order);
	print_headings(view, "");
	op_vec_each(row, &applications) {
		print_row(view, 0, row, &profile->all);
		if (print_dependents(view, row))
			return op_fail_memory(error);
	}
	return 0;
}
