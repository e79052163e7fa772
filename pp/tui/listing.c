// SPDX-License-Identifier: GPL-2.0-or-later
/* A snapshot reads no DWARF, which keeps it quick. The lines are looked up here, when needed. */
#include "pp/tui/listing.h"

#include <string.h>

#include "libop/base/progress.h"
#include "pp/model/inclusive.h"
#include "pp/model/resolve.h"

struct loader {
	struct tui_listing *listing;
	const struct tui_snapshot *snapshot;
	const struct pp_profile *profile;
	const struct pp_source_search *sources;
	struct pp_request request;
	OP_VEC(struct pp_site) sites;
};

static void loader_free(struct loader *loader)
{
	op_vec_free(&loader->sites);
}

static const struct pp_frame *outermost(const struct pp_frame *frame)
{
	while (frame->outer)
		frame = frame->outer;
	return frame;
}

static bool passes_through(const struct pp_frame *frame, const struct pp_symbol *symbol)
{
	while (frame && frame->symbol != symbol)
		frame = frame->outer;
	return frame;
}

/* The functions of this file return -1 without memory. */

static int find_host(struct loader *loader, const struct pp_symbol *inlined)
{
	op_auto_map struct op_map weights = { 0 };
	struct tui_listing *listing = loader->listing;
	const struct pp_entry *heaviest = NULL;
	uint64_t most = 0;

	op_vec_each(entry, &loader->profile->entries) {
		if (!passes_through(entry->frame, inlined))
			continue;
		const struct pp_symbol *host = outermost(entry->frame)->symbol;
		struct op_map_slot *weight = op_map_put(&weights, (uintptr_t)host);

		if (!weight)
			return -1;
		weight->number = op_add_saturated(weight->number, entry->tally.weight);
		if (weight->number >= most) {
			most = weight->number;
			listing->symbol = host;
		}
	}
	op_vec_each(entry, &loader->profile->entries)
		if (passes_through(entry->frame, inlined) &&
		    passes_through(entry->frame, listing->symbol) &&
		    (!heaviest || entry->tally.weight > heaviest->tally.weight))
			heaviest = entry;
	listing->inlined_at = heaviest ? heaviest->vma : 0;
	return 0;
}

static int gather_entries(struct loader *loader)
{
	struct tui_listing *listing = loader->listing;
	struct pp_row *row = op_vec_add(&listing->function);

	if (!row || pp_row_init(row, loader->profile))
		return -1;
	op_vec_each(entry, &loader->profile->entries)
		if (outermost(entry->frame)->symbol == listing->symbol &&
		    (op_vec_push(&listing->entries, *entry) ||
		     op_vec_push(&listing->located, *entry)))
			return -1;
	op_vec_each(entry, &listing->entries) {
		entry->symbol = listing->symbol;
		if (pp_row_add(row, entry))
			return -1;
	}
	return tui_has_stacks(loader->snapshot)
		       ? pp_rows_charge(loader->profile, &listing->function)
		       : 0;
}

/* Whatever else stands in the way, the source can still be shown. */
static int disassemble(struct loader *loader)
{
	struct pp_assembly_request request = { &loader->request, .context = PP_WHOLE_CONTEXT };
	struct tui_listing *listing = loader->listing;
	struct pp_assembly *assembly = &listing->assembly;
	struct op_error error;

	if (pp_assembly_load(assembly, loader->profile, &listing->function, &request, &error)) {
		if (error.code == ENOMEM)
			return -1;
		assembly->obstacle = error;
	}
	if (assembly->misaligned)
		op_warn("note: some samples of %s lie inside an instruction, and count towards it.",
			listing->symbol->name);
	if (assembly->abridged)
		op_warn("note: %s exceeds %d MiB, so only its sampled instructions are shown.",
			listing->symbol->name, PP_MAX_DISASSEMBLED >> 20);
	if (tui_instructions(listing))
		return 0;
	if (pp_row_split(loader->profile, listing->function.at, PP_BY_ADDRESS, &listing->addresses))
		return -1;
	return tui_has_stacks(loader->snapshot)
		       ? pp_rows_charge(loader->profile, &listing->addresses)
		       : 0;
}

static int compare_sites(const void *left, const void *right)
{
	const struct pp_site *a = left, *b = right;

	return OP_COMPARE(a->offset, b->offset);
}

/* It is reckoned from the nearest entry, whose address and offset are both known. */
static uint64_t offset_of(const struct tui_listing *listing, const struct op_instruction *code,
			  size_t *nearest)
{
	while (*nearest + 1 < listing->entries.len &&
	       listing->entries.at[*nearest + 1].vma <= code->address)
		++*nearest;
	const struct pp_entry *entry = &listing->entries.at[*nearest];

	return entry->place.offset + (code->address - entry->vma);
}

static int list_sites(struct loader *loader)
{
	const struct pp_function *function = tui_instructions(loader->listing);
	size_t nearest = 0, kept = 0;

	op_vec_each(entry, &loader->listing->entries)
		if (op_vec_push(&loader->sites, (struct pp_site){ .offset = entry->place.offset }))
			return -1;
	for (size_t i = 0; function && i < function->instructions.len; i++) {
		uint64_t offset =
			offset_of(loader->listing, &function->instructions.at[i].code, &nearest);

		if (op_vec_push(&loader->sites, (struct pp_site){ .offset = offset }))
			return -1;
	}
	op_vec_sort(&loader->sites, compare_sites);
	op_vec_each(site, &loader->sites)
		if (!kept || compare_sites(site, &loader->sites.at[kept - 1]))
			loader->sites.at[kept++] = *site;
	loader->sites.len = kept;
	return 0;
}

static const struct pp_frame *frame_at(const struct loader *loader, uint64_t offset)
{
	const struct pp_site *site =
		bsearch(&(struct pp_site){ .offset = offset }, loader->sites.at, loader->sites.len,
			sizeof(*site), compare_sites);

	return site->frame;
}

static int locate(struct loader *loader)
{
	struct tui_listing *listing = loader->listing;
	const struct pp_function *function = tui_instructions(listing);
	struct pp_image *image = op_vec_add(&listing->names.images);
	size_t nearest = 0;

	if (!image || list_sites(loader))
		return -1;
	*image = *listing->symbol->image;
	int result =
		pp_resolve(&listing->names, &loader->request, loader->sites.at, loader->sites.len);

	image->recorded_names = (struct op_symtab){ 0 }; /* they are the snapshot's */
	if (result)
		return -1;
	op_vec_each(site, &loader->sites)
		if (site->gap != OP_DEBUG_WHOLE && site->gap != OP_DEBUG_ABSENT)
			op_warn("warning: the debug information of %s is incomplete, so lines may "
				"be missing. opannotate --source --inclusive tells why.",
				image->name);
	op_vec_each(entry, &listing->located) {
		entry->frame = frame_at(loader, entry->place.offset);
		entry->location = entry->frame->location;
	}
	for (size_t i = 0; function && i < function->instructions.len; i++) {
		uint64_t offset = offset_of(listing, &function->instructions.at[i].code, &nearest);

		if (op_vec_push(&listing->frames, frame_at(loader, offset)))
			return -1;
	}
	return 0;
}

/* The stacks know an address by the frame that it has in the snapshot. */
static int charge_line(const struct loader *loader, struct pp_row *line)
{
	const struct tui_listing *listing = loader->listing;
	op_auto_free const struct pp_entry **entries = calloc(line->entries.len, sizeof(*entries));

	if (!entries)
		return -1;
	for (size_t i = 0; i < line->entries.len; i++)
		entries[i] = &listing->entries.at[line->entries.at[i] - listing->located.at];
	return pp_inclusive_sum(loader->profile, entries, line->entries.len, &line->inclusive);
}

static int compare_lines(const void *left, const void *right, void *own_file)
{
	const struct op_location *a = &((const struct pp_row *)left)->location;
	const struct op_location *b = &((const struct pp_row *)right)->location;

	return OP_COMPARE(!a->file, !b->file) ?: OP_COMPARE(a->file != own_file, b->file != own_file) ?:
	       strcmp(a->file ?: "", b->file ?: "") ?: OP_COMPARE(a->line, b->line);
}

static struct op_location opening_of(const struct tui_listing *listing)
{
	return outermost(listing->located.at->frame)->symbol->opening;
}

static int split_lines(struct loader *loader)
{
	struct tui_listing *listing = loader->listing;
	OP_GUARD(pp_row_free) struct pp_row all = { 0 };

	if (pp_row_init(&all, loader->profile))
		return -1;
	op_vec_each(entry, &listing->located)
		if (pp_row_add(&all, entry))
			return -1;
	if (pp_row_split_inclusive(loader->profile, &all, PP_BY_LINE, &listing->lines))
		return -1;
	op_vec_each(line, &listing->lines)
		if (tui_has_stacks(loader->snapshot) && charge_line(loader, line))
			return -1;
	qsort_r(listing->lines.at, listing->lines.len, sizeof(*listing->lines.at), compare_lines,
		(void *)opening_of(listing).file);
	return 0;
}

static void read_file(const struct loader *loader, struct tui_file *file)
{
	const struct tui_listing *listing = loader->listing;

	if (file->path == opening_of(listing).file) {
		file->first = file->last = opening_of(listing).line;
		op_vec_each(frame, &listing->frames) {
			struct op_location location = outermost(*frame)->location;

			if (location.file == file->path)
				file->last = OP_MAX(file->last, location.line);
		}
	}
	file->readable = pp_source_read(&file->source, loader->sources, file->path);
	if (!file->readable)
		return;
	pp_source_check(&file->source, op_sources_checksum(&listing->names.sources, file->path),
			listing->names.images.at);
	pp_source_check_line(&file->source, file->lines[file->count - 1].location.line);
}

static int read_files(struct loader *loader)
{
	struct tui_listing *listing = loader->listing;
	struct tui_file *last = NULL;

	op_vec_each(line, &listing->lines) {
		if (!last || last->path != line->location.file) {
			last = op_vec_add(&listing->files);
			if (!last)
				return -1;
			last->path = line->location.file;
			last->lines = line;
		}
		last->count++;
	}
	op_vec_each(file, &listing->files)
		if (file->path)
			read_file(loader, file);
	return 0;
}

static int load(struct loader *loader)
{
	struct tui_listing *listing = loader->listing;
	const struct tui_function *function = tui_function_by_key(loader->snapshot, listing->key);

	if (!function || pp_is_marker(function->symbol))
		return 0;
	if (!function->symbol->inlined)
		listing->symbol = function->symbol;
	else if (find_host(loader, function->symbol))
		return -1;
	if (gather_entries(loader))
		return -1;
	if (!listing->entries.len) {
		listing->symbol = NULL;
		return 0;
	}
	return disassemble(loader) ?: locate(loader) ?: split_lines(loader) ?: read_files(loader);
}

void tui_listing_load(struct tui_listing *listing, const struct tui_snapshot *snapshot,
		      const struct pp_request *request, const struct pp_source_search *sources)
{
	OP_GUARD(loader_free)
	struct loader loader = { listing, snapshot, &snapshot->profile, sources,
				 .request = *request };
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Reading the code");
	loader.request.depth = PP_DEPTH_INLINES;
	loader.request.search.names_only = false;
	tui_collect_notices(&listing->notices);
	if (load(&loader))
		op_error_set(&listing->error, ENOMEM, "out of memory");
	tui_collect_notices(NULL);
}

void tui_listing_destroy(struct tui_listing *listing)
{
	if (!listing)
		return;
	op_vec_each(file, &listing->files)
		pp_source_free(&file->source);
	op_vec_free(&listing->files);
	pp_assembly_free(&listing->assembly);
	pp_rows_free(&listing->addresses);
	pp_rows_free(&listing->lines);
	pp_rows_free(&listing->function);
	op_vec_free(&listing->entries);
	op_vec_free(&listing->located);
	op_vec_free(&listing->frames);
	pp_profile_free(&listing->names);
	op_list_free(&listing->notices);
	free(listing);
}
