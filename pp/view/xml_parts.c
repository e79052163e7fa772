// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/xml_parts.h"

#include <inttypes.h>
#include <string.h>

#include "libop/legacy/cpus.h"
#include "pp/model/code.h"
#include "pp/view/quote.h"

enum {
	MAX_CODE_BYTES = 16 << 20 /* of all symbols together; later ones get no <bytes> */
};

void pp_xml_attribute(FILE *out, const char *name, const char *value)
{
	fprintf(out, " %s=\"", name);
	pp_escape_markup(out, value);
	fputc('"', out);
}

void pp_xml_count(const struct pp_xml *xml, size_t class, uint64_t count, bool always_classed)
{
	FILE *out = xml->view->out;

	if (!count)
		return;
	if (xml->names_classes)
		fprintf(out, "<count  class=\"c%zu\">\n", class);
	else
		fputs(always_classed ? "<count  class=\"\">\n" : "<count>\n", out);
	fprintf(out, "%" PRIu64 "</count>\n", count);
}

static void print_processor(const struct pp_profile *profile, FILE *out)
{
	const struct op_recording *recording = profile->recording;
	const char *model = recording ? recording->cpu_model : "";
	const char *family =
		recording && *recording->architecture ? recording->architecture : "unknown";
	const struct op_legacy_cpu *cpu = op_legacy_cpu_named(model);
	bool only_timers = true;
	char known[32];

	op_vec_each(class, &profile->classes)
		only_timers &= (class->event->flags & OP_EVENT_TIMER) != 0;
	if (cpu || only_timers) {
		char *rest = known;

		op_copy_text(known, sizeof(known), only_timers ? "timer" : cpu->type);
		family = strsep(&rest, "/");
		model = rest ?: "";
	}
	pp_xml_attribute(out, "cputype", strcmp(family, "x86_64") == 0 ? "x86-64" : family);
	fputc('\n', out);
	if (*model) {
		pp_xml_attribute(out, "processor", model);
		fputc('\n', out);
	}
}

static void print_machine(const struct pp_profile *profile, FILE *out)
{
	uint64_t cpus = 0;

	print_processor(profile, out);
	op_vec_each(class, &profile->classes)
		if (class->values[PP_AXIS_CPU] != OP_NO_CPU)
			cpus = OP_MAX(cpus, class->values[PP_AXIS_CPU] + 1);
	if (pp_has_axis(profile, PP_AXIS_CPU))
		fprintf(out, " separatedcpus=\"%" PRIu64 "\"\n", cpus);
	fprintf(out, " mhz=\"%g\"\n",
		profile->recording ? (double)profile->recording->cpu_khz / 1000 : 0);
}

static void print_list(FILE *out, const char *name, const struct op_list *list)
{
	if (!list->len)
		return;
	fprintf(out, " %s=\"", name);
	op_vec_each(item, list) {
		fputs(item > list->at ? "," : "", out);
		pp_escape_markup(out, *item);
	}
	fputc('"', out);
}

static void print_options(const struct pp_xml *xml)
{
	const struct pp_request *request = xml->options->request;
	FILE *out = xml->view->out;

	fputs("<options ", out);
	print_list(out, "session", xml->options->terms);
	if (xml->view->locations)
		pp_xml_attribute(out, "debuginfo", "true");
	if (xml->view->details)
		pp_xml_attribute(out, "details", "true");
	if (request->exclude_dependent)
		pp_xml_attribute(out, "excludedependent", "true");
	print_list(out, "excludesymbols", &request->exclude_symbols);
	print_list(out, "includesymbols", &request->include_symbols);
	print_list(out, "imagepath", &request->search.dirs);
	print_list(out, "merge", xml->options->merged);
	fputs("/>\n", out);
}

static bool begins_event(const struct pp_profile *profile, const struct pp_class *class)
{
	return class == profile->classes.at || class->event != class[-1].event;
}

static void print_setup(const struct pp_profile *profile, FILE *out)
{
	size_t id = 0;

	fputs("<setup>\n", out);
	op_vec_each(class, &profile->classes) {
		const struct op_event *event = class->event;

		if (!begins_event(profile, class))
			continue;
		if ((event->flags & OP_EVENT_TIMER) && !pp_has_axis(profile, PP_AXIS_EVENT)) {
			fprintf(out, "<timersetup  rtcinterrupts=\"%" PRIu64 "\"/>\n",
				event->count);
			continue;
		}
		fprintf(out, "<eventsetup  id=\"%zu\"", id++);
		pp_xml_attribute(out, "eventname", event->name);
		fprintf(out, " unitmask=\"%" PRIu64 "\" setupcount=\"%" PRIu64 "\"/>\n",
			event->unit_mask, event->count);
	}
	fputs("</setup>\n\n", out);
}

static void print_classes(const struct pp_profile *profile, bool masks, FILE *out)
{
	size_t events = 0;

	fputs("<classes>\n", out);
	op_vec_each(class, &profile->classes) {
		events += begins_event(profile, class);
		fprintf(out, "<class  name=\"c%td\"", class - profile->classes.at);
		if (pp_has_axis(profile, PP_AXIS_CPU) && class->values[PP_AXIS_CPU] != OP_NO_CPU)
			fprintf(out, " cpu=\"%" PRIu64 "\"", class->values[PP_AXIS_CPU]);
		if (pp_has_axis(profile, PP_AXIS_EVENT))
			fprintf(out, " event=\"%zu\"", events - 1);
		if (masks)
			fprintf(out, " mask=\"%" PRIu64 "\"", class->event->unit_mask);
		fputs("/>\n", out);
	}
	fputs("</classes>\n", out);
}

void pp_xml_head(struct pp_xml *xml)
{
	const struct pp_profile *profile = xml->view->profile;
	FILE *out = xml->view->out;
	bool masks = false;

	fputs("<?xml version=\"1.0\" ?>\n<profile  schemaversion=\"3.1\"", out);
	print_machine(profile, out);
	fputs(" title=\"opreport ", out);
	for (char **word = xml->options->arguments; *word; word++) {
		pp_escape_markup(out, *word);
		fputc(' ', out);
	}
	fputs("\">\n", out);
	print_options(xml);
	print_setup(profile, out);
	op_vec_each(class, &profile->classes)
		masks |= class->event->unit_mask != 0;
	xml->names_classes = masks || profile->axes;
	if (xml->names_classes)
		print_classes(profile, masks, out);
}

static void print_location(const struct pp_xml *xml, struct op_location location,
			   const char *implied_file)
{
	if (!xml->view->locations || !location.file)
		return;
	if (location.file != implied_file)
		pp_xml_attribute(xml->view->out, "file", location.file);
	fprintf(xml->view->out, " line=\"%" PRIu32 "\"", location.line);
}

static void print_address(FILE *out, const char *name, uint64_t address)
{
	fprintf(out, "  %s=\"%0*" PRIx64 "\"", name, address > UINT32_MAX ? 16 : 8, address);
}

static void print_symbols(const struct pp_xml *xml)
{
	FILE *out = xml->view->out;

	fputs("<symboltable>\n", out);
	for (size_t id = 0; id < xml->symbols.len; id++) {
		const struct pp_symbol *symbol = xml->symbols.at[id].symbol;

		fprintf(out, "<symboldata  id=\"%zu\" ", id);
		pp_xml_attribute(out, "name", symbol->name);
		print_location(xml, symbol->location, NULL);
		if (symbol->size)
			print_address(out, "startingaddr", symbol->vma);
		fputs("/>\n", out);
	}
	fputs("</symboltable>\n", out);
}

static void print_details(const struct pp_xml *xml)
{
	FILE *out = xml->view->out;

	fputs("<detailtable>\n", out);
	op_vec_each(listed, &xml->symbols) {
		fprintf(out, "<symboldetails  id=\"%td\">\n", listed - xml->symbols.at);
		op_vec_each(detail, &listed->details) {
			fprintf(out, "<detaildata  id=\"%td\"", detail - listed->details.at);
			print_address(out, "vmaoffset", detail->entry->vma);
			print_location(xml, detail->entry->location, listed->symbol->location.file);
			fputs(">\n", out);
			pp_xml_count(xml, detail->class, detail->count, true);
			fputs("</detaildata>\n", out);
		}
		fputs("</symboldetails>\n", out);
	}
	fputs("</detailtable>\n", out);
}

static void print_code(const struct pp_xml *xml, const struct pp_code *code, size_t id,
		       uint64_t *room)
{
	const struct pp_symbol *symbol = xml->symbols.at[id].symbol;
	struct op_cursor loaded = op_elf_loaded(&code->binary.file, symbol->vma);
	const uint8_t *bytes = op_cursor_take(&loaded, symbol->size);

	if (!bytes || !symbol->size || symbol->size > *room)
		return;
	*room -= symbol->size;
	fprintf(xml->view->out, "<bytes  id=\"%zu\">\n", id);
	for (size_t i = 0; i < symbol->size; i++)
		fprintf(xml->view->out, "%02X", bytes[i]);
	fputs("</bytes>\n", xml->view->out);
}

/* Image by image, so that each file is opened once. Returns -1 without memory. */
static int print_bytes(const struct pp_xml *xml)
{
	op_auto_free bool *done = calloc(xml->view->profile->images.len, sizeof(*done));
	uint64_t room = MAX_CODE_BYTES;

	if (!done)
		return -1;
	fputs("<bytestable>\n", xml->view->out);
	for (size_t first = 0; first < xml->symbols.len; first++) {
		const struct pp_image *image = xml->symbols.at[first].symbol->image;
		OP_GUARD(pp_code_close) struct pp_code code = { 0 };

		if (done[image->id] || !image->file)
			continue;
		done[image->id] = true;
		if (pp_code_open(&code, &xml->options->request->search, image))
			return -1;
		for (size_t id = first; pp_code_is_open(&code) && id < xml->symbols.len; id++)
			if (xml->symbols.at[id].symbol->image == image)
				print_code(xml, &code, id, &room);
	}
	fputs("</bytestable>\n", xml->view->out);
	return 0;
}

int pp_xml_tables(const struct pp_xml *xml)
{
	print_symbols(xml);
	if (xml->view->details) {
		print_details(xml);
		if (print_bytes(xml))
			return -1;
	}
	fputs("</profile>\n", xml->view->out);
	return 0;
}
