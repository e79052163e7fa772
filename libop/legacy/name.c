// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/legacy/name.h"

#include <string.h>

#include "libop/base/text.h"

/* Ends the text where `at` begins, and returns what follows so many characters. */
static char *cut(char *at, size_t length)
{
	if (!at)
		return NULL;
	*at = '\0';
	return at + length;
}

static char *cut_at(char *text, const char *marker)
{
	return cut(strstr(text, marker), strlen(marker));
}

static bool take_last_number(char *text, uint64_t max, uint64_t *number)
{
	const char *field = cut(strrchr(text, '.'), 1);

	return field && op_parse_number(field, max, number);
}

static bool take_last_class(char *text, uint64_t *number)
{
	if (!op_ends_with(text, ".all"))
		return take_last_number(text, UINT32_MAX - 1, number);
	*number = OP_LEGACY_ALL;
	return cut(strrchr(text, '.'), 1);
}

static bool parse_anonymous(struct op_legacy_image *image, char *text)
{
	char *range = cut(strrchr(text, '/'), 1);

	if (!range || !op_ends_with(text, "}"))
		return false;
	text[strlen(text) - 1] = '\0';
	image->root = OP_LEGACY_ANONYMOUS;
	image->path = *text == ':' && text[1] ? text + 1 : "anon";
	return take_last_number(range, UINT64_MAX, &image->end) &&
	       take_last_number(range, UINT64_MAX, &image->start) &&
	       op_parse_number(range, UINT32_MAX, &image->pid);
}

static bool parse_image(struct op_legacy_image *image, char *text)
{
	if (op_starts_with(text, "{anon"))
		return parse_anonymous(image, text + strlen("{anon"));
	if (op_starts_with(text, "{root}/"))
		*image = (struct op_legacy_image){ OP_LEGACY_FILE, .path = strchr(text, '/') };
	if (op_starts_with(text, "{kern}/"))
		*image =
			(struct op_legacy_image){ OP_LEGACY_KERNEL, .path = strchr(text, '/') + 1 };
	return image->root && *op_base_name(image->path);
}

bool op_legacy_name_parse(struct op_legacy_name *name, char *path)
{
	char *leaf = cut(strrchr(path, '/'), 1);
	char *image = cut_at(path, "/{dep}/");
	char *callee = image ? cut_at(image, "/{cg}/") : NULL;

	*name = (struct op_legacy_name){ .event = leaf };
	return leaf && image && parse_image(&name->application, path) &&
	       parse_image(&name->image, image) &&
	       (!callee || parse_image(&name->callee, callee)) &&
	       take_last_class(leaf, &name->cpu) && take_last_class(leaf, &name->tid) &&
	       take_last_class(leaf, &name->tgid) &&
	       take_last_number(leaf, UINT64_MAX, &name->unit_mask) &&
	       take_last_number(leaf, UINT64_MAX, &name->count) && *leaf;
}
