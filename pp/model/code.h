/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file behind a recorded image, open for its names and its instructions. */
#pragma once

#include "libop/image/binary.h"
#include "pp/model/profile.h"

/* A zeroed one is closed, and knows no address. */
struct pp_code {
	const struct op_image *image;
	enum op_binary_state state;
	struct op_binary binary;
	struct op_symtab names; /* by link-time address */
	uint64_t text_start;	/* of a vmlinux file or a module */
};

/* Leaves it closed if the image has no file, or if `state` tells of trouble. -1 without memory. */
int pp_code_open(struct pp_code *code, const struct op_search *search,
		 const struct pp_image *sampled);
/*
 * The same for an image of the kind OP_IMAGE_FILE, but faster: names that are not in the list,
 * which ends with NULL, may be missing.
 */
int pp_code_open_for(struct pp_code *code, const struct op_search *search,
		     const struct op_image *image, const char *const *names);
/* Replaces the names of open code if debuginfod has better ones. -1 without memory. */
int pp_code_fetch_names(struct pp_code *code, const struct op_search *search);
void pp_code_close(struct pp_code *code);

static inline bool pp_code_is_open(const struct pp_code *code)
{
	return code->binary.file.handle;
}

/* The link-time address of one of the image's offsets. False if the file does not tell. */
bool pp_code_address(const struct pp_code *code, uint64_t offset, uint64_t *address);
