// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/missing.h"

#include <inttypes.h>
#include <string.h>

#include "libop/image/package.h"
#include "pp/view/format.h"
#include "pp/view/notices.h"

#define NOTABLE_PERCENT 1
/* Scripts match on OProfile's words. */
#define OTHER_MTIME                                                                                \
	"warning: the last modified time of the binary file does not match that of the sample "    \
	"file for %s"

enum {
	MAX_IMAGES = 10 /* for each kind of notice; the rest are summed */
};

/* The samples of an image that one kind of notice is about. */
struct finding {
	const struct pp_image *image;
	uint64_t samples;
};

struct findings {
	const struct pp_profile *profile;
	OP_VEC(struct finding) all; /* the heaviest first */
	size_t shown;
};

struct amount {
	char text[128];
};

static struct amount amount(const struct pp_profile *profile, uint64_t samples)
{
	struct amount amount;

	snprintf(amount.text, sizeof(amount.text), "%" PRIu64 " samples (%s)", samples,
		 pp_format_rough(samples, profile->selected).text);
	return amount;
}

static bool is_notable(const struct pp_profile *profile, uint64_t samples)
{
	return pp_percent(samples, profile->selected) >= NOTABLE_PERCENT;
}

static void findings_free(struct findings *findings)
{
	op_vec_free(&findings->all);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return OP_COMPARE(b->samples, a->samples) ?: OP_COMPARE(a->image->id, b->image->id);
}

/* -1 without memory, as in the rest of this file. */
static int gather(struct findings *findings, uint64_t (*samples_of)(const struct pp_image *))
{
	op_vec_each(image, &findings->profile->images) {
		struct finding finding = { image, image->samples ? samples_of(image) : 0 };

		if (finding.samples && op_vec_push(&findings->all, finding))
			return -1;
	}
	op_vec_sort(&findings->all, compare_findings);
	findings->shown = OP_MIN(findings->all.len, (size_t)MAX_IMAGES);
	return 0;
}

static uint64_t not_shown(const struct findings *findings)
{
	uint64_t rest = 0;

	for (size_t i = findings->shown; i < findings->all.len; i++)
		rest = op_add_saturated(rest, findings->all.at[i].samples);
	return rest;
}

static uint64_t without_file(const struct pp_image *image)
{
	return image->state == OP_BINARY_FOUND ? 0 : image->samples;
}

static void state_unusable(const struct pp_profile *profile, const struct pp_image *image)
{
	static const char *const problems[] = {
		[OP_BINARY_MISSING] = "could not be found.",
		[OP_BINARY_UNREADABLE] = "could not be read.",
		[OP_BINARY_CHANGED] = "has changed: it does not match the build that was sampled.",
		[OP_BINARY_UNIDENTIFIED] = "could not be identified when it was sampled.",
		[OP_BINARY_NOT_ELF] = "is not an ELF file.",
		[OP_BINARY_MISPLACED] = "was laid out by the kernel in an unknown way.",
	};
	const char *remedy = " Name a directory that holds the sampled build with -p DIR.";

	if (image->state == OP_BINARY_CHANGED &&
	    op_identity_is_mtime(image->stored->identity, NULL)) {
		op_warn(OTHER_MTIME
			"\n\tIts %s have no names or lines. If it is the sampled build, add "
			"--ignore-mtime; otherwise name a directory that holds that with -p DIR.",
			image->name, amount(profile, image->samples).text);
		return;
	}
	if (image->state == OP_BINARY_UNIDENTIFIED)
		remedy = pp_is_imported(&profile->reader)
				 ? " perf stored no build ID for it; record with perf record "
				   "--buildid-mmap."
				 : " Record again, and keep the file in place and readable "
				   "meanwhile.";
	if (image->state == OP_BINARY_NOT_ELF || image->state == OP_BINARY_MISPLACED)
		remedy = "";
	op_warn("warning: %s %s Its %s have %s.%s", image->name, problems[image->state],
		amount(profile, image->samples).text,
		image->recorded_names.functions.len
			? "no lines, and only the names that were recorded"
			: "no names or lines",
		remedy);
}

static int state_files(const struct pp_profile *profile)
{
	OP_GUARD(findings_free) struct findings found = { .profile = profile };

	if (gather(&found, without_file))
		return -1;
	for (size_t i = 0; i < found.shown; i++)
		state_unusable(profile, found.all.at[i].image);
	if (not_shown(&found))
		op_warn("warning: the files of %zu more images, with %s, could not be used either.",
			found.all.len - found.shown, amount(profile, not_shown(&found)).text);
	return 0;
}

static uint64_t without_debug_file(const struct pp_image *image)
{
	uint64_t lines = image->debug_gaps[OP_DEBUG_ABSENT];

	if (image->file)
		return OP_MAX(image->unnamed, lines);
	return image->state == OP_BINARY_FOUND && image->stored->kind == OP_IMAGE_KERNEL ? lines
											 : 0;
}

static void add_remedy(struct op_buf *text, const struct pp_image *image, const char *package)
{
	bool kernel = op_image_in_kernel(image->stored) || image->stored->kind == OP_IMAGE_VDSO;

	if (!image->file) {
		op_buf_printf(text, "Record with --vmlinux=FILE.");
		return;
	}
	if (!image->stripped && !kernel && !image->debug_gaps[OP_DEBUG_ABSENT]) {
		op_buf_printf(text, "opannotate --assembly shows their code.");
		return;
	}
	if (*package)
		op_buf_printf(text, "Install %s%s", package,
			      op_ends_with(package, "-dbgsym") ? " from the debug archive" : "");
	else if (kernel)
		op_buf_printf(text, "Install the kernel's debug package");
	else
		op_buf_printf(text, "%s",
			      image->stripped ? "Install its debug file" : "Build it with -g");
	op_buf_printf(text, ", or name a directory that holds %s with -p DIR.",
		      *package || kernel || !image->stripped ? "its debug file" : "it");
}

static int state_absent(const struct pp_profile *profile, const struct pp_image *image,
			const char *package)
{
	op_auto_buf struct op_buf text = { 0 };
	uint64_t lines = image->debug_gaps[OP_DEBUG_ABSENT];
	uint64_t names = image->file ? image->unnamed : 0;

	op_buf_printf(&text, "note: %s %s, so ", image->name,
		      image->stripped ? "is stripped"
		      : names	      ? "lacks some symbols"
				      : "lacks debug information");
	if (names)
		op_buf_printf(&text, "%s have no names%s", amount(profile, names).text,
			      lines ? " and " : ". ");
	if (lines)
		op_buf_printf(&text, "%s have no lines. ", amount(profile, lines).text);
	if (!image->file && pp_is_imported(&profile->reader))
		op_buf_printf(&text, "An import has no lines for the kernel.");
	else
		add_remedy(&text, image, package);
	if (!text.failed)
		op_warn("%s", op_buf_text(&text));
	return text.failed ? -1 : 0;
}

static int state_debug_files(const struct pp_profile *profile, const struct op_search *search)
{
	OP_GUARD(findings_free) struct findings found = { .profile = profile };
	struct op_package_query queries[MAX_IMAGES] = { 0 };

	if (gather(&found, without_debug_file))
		return -1;
	while (found.shown && !is_notable(profile, found.all.at[found.shown - 1].samples))
		found.shown--;
	for (size_t i = 0; i < found.shown; i++) {
		const struct pp_image *image = found.all.at[i].image;

		/* What is not stripped has its debug package already, or is in no package. */
		if (image->stripped && image->stored->kind == OP_IMAGE_FILE)
			queries[i].path = image->stored->path;
	}
	op_debug_packages(search->root, queries, found.shown);
	for (size_t i = 0; i < found.shown; i++)
		if (state_absent(profile, found.all.at[i].image, queries[i].debug_package))
			return -1;
	if (is_notable(profile, not_shown(&found)))
		op_warn("note: %s in %zu %simages have no names or no lines, for want of debug "
			"files. "
			"--verbose=all lists the files that were sought.",
			amount(profile, not_shown(&found)).text, found.all.len - found.shown,
			found.shown ? "more " : "");
	return 0;
}

static uint64_t with_broken_dwarf(const struct pp_image *image)
{
	uint64_t samples = 0;

	for (enum op_debug_gap gap = 0; gap < OP_DEBUG_GAPS; gap++)
		if (gap != OP_DEBUG_WHOLE && gap != OP_DEBUG_ABSENT)
			samples = op_add_saturated(samples, image->debug_gaps[gap]);
	return samples;
}

static void state_broken(const struct pp_profile *profile, const struct pp_image *image)
{
	static const struct {
		const char *what, *problem, *effect, *remedy;
	} gaps[OP_DEBUG_GAPS] = {
		[OP_DEBUG_DAMAGED] = { "debug information", "cannot be read",
				       "lack lines or inlined functions",
				       "Rebuild it, or install its debug file again." },
		[OP_DEBUG_SPLIT_MISSING] = { "split DWARF", "is missing or of another build",
					     "lack their inlined functions",
					     "Restore the .dwo files, or put the .dwp file beside "
					     "the binary." },
		[OP_DEBUG_SHARED_MISSING] = { "supplementary debug file", "was not found",
					      "may lack the names of files and inlined functions",
					      "Install it, or name a directory that holds it with "
					      "-p DIR." },
	};

	for (enum op_debug_gap gap = 0; gap < OP_DEBUG_GAPS; gap++) {
		const char *file = image->missing[gap];

		if (gaps[gap].what && image->debug_gaps[gap])
			op_warn("warning: the %s of %s%s%s%s %s, so %s %s. %s", gaps[gap].what,
				image->name, file ? " (" : "", file ?: "", file ? ")" : "",
				gaps[gap].problem, amount(profile, image->debug_gaps[gap]).text,
				gaps[gap].effect, gaps[gap].remedy);
	}
}

static int state_dwarf(const struct pp_profile *profile)
{
	OP_GUARD(findings_free) struct findings found = { .profile = profile };

	if (gather(&found, with_broken_dwarf))
		return -1;
	for (size_t i = 0; i < found.shown; i++)
		state_broken(profile, found.all.at[i].image);
	if (not_shown(&found))
		op_warn("warning: the debug information of %zu more images, with %s, is incomplete "
			"too.",
			found.all.len - found.shown, amount(profile, not_shown(&found)).text);
	return 0;
}

static void state_generated(const struct pp_profile *profile)
{
	const struct pp_entry *heaviest = NULL;
	uint64_t unnamed = 0, disputed = 0;

	op_vec_each(item, &profile->all.entries) {
		const struct pp_entry *entry = *item;

		if (entry->disputed && entry->symbol)
			disputed = op_add_saturated(disputed, entry->tally.count);
		if (!entry->symbol || entry->image->stored->kind != OP_IMAGE_ANONYMOUS)
			continue;
		unnamed = op_add_saturated(unnamed, entry->tally.count);
		if (!heaviest || entry->image->samples > heaviest->image->samples)
			heaviest = entry;
	}
	if (heaviest && is_notable(profile, unnamed))
		op_warn("note: %s are in generated code without names, most of all in %s. Those "
			"come "
			"from a perf map or jitdump that is complete before the recording stops, "
			"as "
			"from node --perf-basic-prof or "
			"java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit.",
			amount(profile, unnamed).text, heaviest->application->name);
	if (disputed)
		op_warn("warning: %s lie where entries of a perf map overlap. They have the last "
			"entry's name, which may be wrong. A jitdump has times, and settles this: "
			"for node, add --perf-prof.",
			amount(profile, disputed).text);
}

static int state_twins(const struct pp_profile *profile)
{
	op_auto_map struct op_map samples = { 0 };
	const struct pp_symbol *heaviest = NULL;
	uint64_t most = 0, all = 0;

	op_vec_each(item, &profile->all.entries) {
		const struct pp_symbol *symbol = (*item)->symbol;

		if (!symbol || !symbol->twin)
			continue;
		struct op_map_slot *sum = op_map_put(&samples, (uintptr_t)symbol);

		if (!sum)
			return -1;
		sum->number = op_add_saturated(sum->number, (*item)->tally.count);
		all = op_add_saturated(all, (*item)->tally.count);
		if (sum->number > most) {
			most = sum->number;
			heaviest = symbol;
		}
	}
	if (heaviest && is_notable(profile, all))
		op_warn("note: %s are in code that several functions share, and are shown under "
			"one "
			"name: %s is also %s. If they were folded, build with -fno-ipa-icf and "
			"link "
			"with --icf=none.",
			amount(profile, all).text, heaviest->name, heaviest->twin);
	return 0;
}

/* OProfile's files say little about their images. */
static void state_unchecked(const struct pp_profile *profile)
{
	uint64_t mtime;

	op_vec_each(image, &profile->images) {
		if (!image->samples || !op_identity_is_mtime(image->stored->identity, &mtime))
			continue;
		if (image->file && (uint64_t)image->modified.tv_sec != mtime)
			op_warn("warning: nothing shows that %s is the build that was sampled. If "
				"it is "
				"not, the names and lines of %s are wrong.",
				image->file, amount(profile, image->samples).text);
		if (strcmp(image->name, OP_KALLSYMS_PATH) == 0)
			op_warn("note: %s in the kernel have no names, as OProfile stored neither "
				"those nor which kernel it was. Record again with operf.",
				amount(profile, image->samples).text);
	}
}

int pp_state_missing(const struct pp_profile *profile, const struct op_search *search,
		     struct op_error *error)
{
	state_generated(profile);
	state_unchecked(profile);
	if (state_twins(profile) || state_debug_files(profile, search) || state_dwarf(profile) ||
	    state_files(profile))
		return op_fail_memory(error);
	return 0;
}
