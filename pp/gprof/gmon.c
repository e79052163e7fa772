// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A bin has 16 bits and covers two bytes. gprof sums histograms of one range and takes any number
 * of ranges, so the file has one for each cluster of samples, repeated while a bin overflows.
 */
#include "pp/gprof/gmon.h"

#include <math.h>
#include <string.h>

#include "pp/model/graph.h"

enum {
	BIN_BYTES = 2,
	MAX_GAP = 256, /* in bins, like the next */
	MAX_RANGE = 4096,
	MAX_FILE_SIZE = 256 << 20,
	TAG_HISTOGRAM = 0,
	TAG_ARC = 1,
};

struct bin {
	uint64_t index;
	double weight;
	uint64_t left; /* samples that have yet to be written */
};

struct encoder {
	struct pp_gmon *gmon;
	struct op_buf *out;
	OP_VEC(struct bin) bins;
	double samples_per_weight;
};

static void encoder_free(struct encoder *encoder)
{
	op_vec_free(&encoder->bins);
}

/* gprof passes over local symbols such as f.cold and f.isra.0. */
static bool is_seen_by_gprof(const GElf_Sym *symbol, const char *name)
{
	return name && *name && symbol->st_shndx != SHN_UNDEF &&
	       GELF_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC &&
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL || !strpbrk(name, ".$"));
}

int pp_gmon_describe(struct pp_gmon *gmon, const struct op_elf *elf)
{
	Elf_Scn *section = op_elf_section(elf, SHT_SYMTAB);
	GElf_Shdr header;
	Elf_Data *data =
		section && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;

	gmon->pointer_size = op_elf_pointer_size(elf);
	gmon->big_endian = elf_getident(elf->handle, NULL)[EI_DATA] == ELFDATA2MSB;
	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++)
		if (is_seen_by_gprof(&symbol,
				     elf_strptr(elf->handle, header.sh_link, symbol.st_name)) &&
		    !op_map_put(&gmon->starts, symbol.st_value))
			return -1;
	return 0;
}

/* It would give the samples of any other function to the one before. */
static bool gprof_knows(const struct pp_gmon *gmon, const struct pp_symbol *symbol)
{
	return symbol->named && op_map_find(&gmon->starts, symbol->vma);
}

void pp_gmon_free(struct pp_gmon *gmon)
{
	op_map_free(&gmon->starts);
}

/* gprof reads the file in the byte order of the binary. */
static void put(const struct encoder *encoder, uint64_t value, size_t size)
{
	op_buf_le(encoder->out,
		  encoder->gmon->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value,
		  size);
}

/* Where periods varied, these are ordinary samples of the same weight in all. */
static uint64_t samples_for(const struct encoder *encoder, double weight)
{
	return (uint64_t)fmin(round(weight * encoder->samples_per_weight), 0x1p63);
}

/* gprof gives a bin to the later of two functions that share it. */
static uint64_t bin_of(const struct pp_entry *entry)
{
	const struct pp_symbol *symbol = entry->symbol;
	uint64_t bin = entry->vma / BIN_BYTES;

	return bin - (symbol->size > 1 && bin == (symbol->vma + symbol->size) / BIN_BYTES);
}

static int compare_bins(const void *a, const void *b)
{
	return OP_COMPARE(((const struct bin *)a)->index, ((const struct bin *)b)->index);
}

/* These return -1 without memory. */

static int list_bins(struct encoder *encoder)
{
	struct pp_gmon *gmon = encoder->gmon;
	OP_GUARD(pp_rows_free) struct pp_rows symbols = { 0 };
	size_t kept = 0;

	if (pp_row_split(gmon->profile, gmon->image, PP_BY_SYMBOL, &symbols))
		return -1;
	pp_rows_keep_reaching(&symbols, gmon->profile, gmon->image->cells, gmon->threshold);
	op_vec_each(symbol, &symbols) {
		if (!gprof_knows(gmon, pp_row_entry(symbol)->symbol))
			continue;
		gmon->samples = op_add_saturated(gmon->samples, symbol->cells->count);
		op_vec_each(entry, &symbol->entries)
			if (op_vec_push(&encoder->bins,
					((struct bin){ bin_of(*entry),
						       (double)(*entry)->tally.weight, 0 })))
				return -1;
	}
	op_vec_sort(&encoder->bins, compare_bins);
	op_vec_each(bin, &encoder->bins) {
		if (kept && encoder->bins.at[kept - 1].index == bin->index)
			encoder->bins.at[kept - 1].weight += bin->weight;
		else
			encoder->bins.at[kept++] = *bin;
	}
	encoder->bins.len = kept;
	op_vec_each(bin, &encoder->bins)
		bin->left = samples_for(encoder, bin->weight);
	return 0;
}

/* Returns whether anything is left for another. */
static bool put_histogram(const struct encoder *encoder, struct bin *bin, const struct bin *end)
{
	static const char unit[16] = "samples\0\0\0\0\0\0\0\0"
				     "1";
	uint64_t first = bin->index, count = end[-1].index + 1 - first;
	bool more = false;

	put(encoder, TAG_HISTOGRAM, 1);
	put(encoder, first * BIN_BYTES, encoder->gmon->pointer_size);
	put(encoder, (first + count) * BIN_BYTES, encoder->gmon->pointer_size);
	put(encoder, count, 4);
	put(encoder, 1, 4); /* samples in each unit */
	op_buf_put(encoder->out, unit, sizeof(unit));
	for (uint64_t index = first; bin < end; index++) {
		uint64_t samples =
			index == bin->index ? OP_MIN(bin->left, (uint64_t)UINT16_MAX) : 0;

		put(encoder, samples, 2);
		if (index == bin->index) {
			bin->left -= samples;
			more |= bin++->left != 0;
		}
	}
	return more;
}

static bool has_room(const struct encoder *encoder)
{
	return !encoder->out->failed && encoder->out->len <= MAX_FILE_SIZE;
}

static void put_histograms(const struct encoder *encoder)
{
	struct bin *bins = encoder->bins.at;

	for (size_t first = 0, end = 1; first < encoder->bins.len; first = end++) {
		while (end < encoder->bins.len &&
		       bins[end].index - bins[end - 1].index <= MAX_GAP &&
		       bins[end].index - bins[first].index < MAX_RANGE)
			end++;
		for (bool more = true; more && has_room(encoder);)
			more = put_histogram(encoder, bins + first, bins + end);
	}
}

static bool is_ours(const struct encoder *encoder, const struct pp_entry *function)
{
	return function->image == pp_row_entry(encoder->gmon->image)->image &&
	       gprof_knows(encoder->gmon, function->symbol);
}

static void put_arc(const struct encoder *encoder, const struct pp_entry *caller,
		    const struct pp_row *callee)
{
	uint64_t left = samples_for(encoder, (double)callee->cells->weight);

	for (uint64_t count; left && has_room(encoder); left -= count) {
		count = OP_MIN(left, (uint64_t)INT32_MAX);
		put(encoder, TAG_ARC, 1);
		put(encoder, caller->symbol->vma, encoder->gmon->pointer_size);
		put(encoder, pp_row_entry(callee)->symbol->vma, encoder->gmon->pointer_size);
		put(encoder, count, 4);
	}
}

static int put_arcs(const struct encoder *encoder)
{
	const struct pp_profile *profile = encoder->gmon->profile;
	OP_GUARD(pp_graph_free) struct pp_graph graph = { 0 };

	if (pp_graph_arcs(profile, &graph))
		return -1;
	for (size_t i = 0; i < graph.len; i++) {
		const struct pp_entry *caller = &profile->stacks->functions.at[i];

		op_vec_each(callee, &graph.at[i].callees)
			if (is_ours(encoder, caller) && is_ours(encoder, pp_row_entry(callee)))
				put_arc(encoder, caller, callee);
	}
	return 0;
}

int pp_gmon_encode(struct pp_gmon *gmon, struct op_buf *out, struct op_error *error)
{
	static const uint8_t spare[12];
	const struct pp_tally *total = gmon->profile->all.cells;
	OP_GUARD(encoder_free)
	struct encoder encoder = { gmon, out,
				   .samples_per_weight =
					   (double)total->count / (double)total->weight };

	op_buf_put(out, "gmon", 4);
	put(&encoder, 1, 4);
	op_buf_put(out, spare, sizeof(spare));
	if (list_bins(&encoder))
		return op_fail_memory(error);
	if (!encoder.bins.len)
		return op_fail(error, ENODATA, "no function of %s has samples%s; try opreport -l",
			       pp_row_entry(gmon->image)->image->name,
			       gmon->threshold > 0 ? " that reach the threshold"
						   : " and a symbol that gprof reads");
	put_histograms(&encoder);
	if (put_arcs(&encoder) || out->failed)
		return op_fail_memory(error);
	return has_room(&encoder)
		       ? 0
		       : op_fail(error, EFBIG,
				 "the file would pass the limit of 256 MiB; select fewer "
				 "samples");
}
