// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/symbolize.h"

#include "libop/base/text.h"
#include "pp/model/resolve.h"

/* Sorted, and each once. */
struct sites {
	struct pp_site *at;
	size_t len, cap;
};

static struct pp_site site_of(const struct pp_entry *entry)
{
	return (struct pp_site){ .image = entry->place.image, .offset = entry->place.offset };
}

static int compare_sites(const void *left, const void *right)
{
	const struct pp_site *a = left, *b = right;

	return OP_COMPARE(a->image, b->image) ?: OP_COMPARE(a->offset, b->offset);
}

static int compare_entries(const void *left, const void *right)
{
	struct pp_site a = site_of(left), b = site_of(right);

	return compare_sites(&a, &b);
}

/* These return -1 without memory. */

static int list_sites(struct pp_profile *profile, struct sites *sites)
{
	op_vec_sort(&profile->entries, compare_entries);
	op_vec_each(entry, &profile->entries)
		if ((!sites->len || compare_entries(entry - 1, entry)) &&
		    op_vec_push(sites, site_of(entry)))
			return -1;
	return 0;
}

static int resolve_sites(struct pp_profile *profile, const struct pp_request *request,
			 const struct sites *sites)
{
	const struct op_catalog *catalog = &profile->reader.catalog;
	struct pp_image *images = profile->images.at;
	int result = 0;

	for (uint32_t id = 1; !result && id <= op_catalog_count(catalog, OP_SYMBOL); id++) {
		const struct op_symbol *symbol = op_catalog_symbol(catalog, id);

		result = op_symtab_add(&images[symbol->image].recorded_names, symbol->offset,
				       symbol->size, symbol->name);
	}
	for (size_t first = 0, end = 0; !result && first < sites->len; first = end) {
		uint32_t image = sites->at[first].image;

		while (end < sites->len && sites->at[end].image == image)
			end++;
		op_symtab_finish(&images[image].recorded_names);
		result = pp_resolve(profile, request, sites->at + first, end - first);
	}
	return result;
}

static void complete_entry(struct pp_profile *profile, const struct pp_request *request,
			   struct pp_entry *entry, const struct pp_site *site)
{
	struct pp_image *image = &profile->images.at[site->image];
	const struct pp_frame *frame = site->frame;
	uint64_t count = entry->tally.count;

	entry->vma = site->vma;
	entry->frame = frame;
	entry->location = frame->location;
	while (frame->outer && !request->inlines_as_symbols)
		frame = frame->outer;
	entry->symbol = frame->symbol;
	image->samples = op_add_saturated(image->samples, count);
	if (!entry->symbol->wanted)
		return;
	/* The linker's stubs have no lines, however the binary was built. */
	if (site->gap != OP_DEBUG_ABSENT ||
	    !(request->hides_lines || op_ends_with(entry->symbol->name, "@plt")))
		image->debug_gaps[site->gap] =
			op_add_saturated(image->debug_gaps[site->gap], count);
	if (!entry->symbol->named)
		image->unnamed = op_add_saturated(image->unnamed, count);
}

int pp_symbolize(struct pp_profile *profile, const struct pp_request *request,
		 struct op_error *error)
{
	struct sites sites = { 0 };
	int result = list_sites(profile, &sites) ?: resolve_sites(profile, request, &sites);

	for (size_t i = 0; !result && sites.at && i < profile->entries.len; i++) {
		struct pp_entry *entry = &profile->entries.at[i];
		struct pp_site key = site_of(entry);

		complete_entry(profile, request, entry,
			       bsearch(&key, sites.at, sites.len, sizeof(key), compare_sites));
	}
	op_vec_free(&sites);
	return result ? op_fail_memory(error) : 0;
}
