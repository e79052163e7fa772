// SPDX-License-Identifier: GPL-2.0-or-later
/* The sampled functions of one image as instructions, with their samples and source lines. */
#pragma once

#include "libop/disasm/disassembler.h"
#include "pp/model/code.h"
#include "pp/model/rows.h"

#define PP_WHOLE_CONTEXT UINT64_MAX

enum {
	/* Of one image. Functions beyond it are listed as if their extents were unknown. */
	PP_MAX_DISASSEMBLED = 16 << 20
};

struct pp_instruction {
	struct op_instruction code;
	struct pp_tally *cells; /* by class; NULL without samples */
	struct pp_tally
		*inclusive; /* with those of its callees; NULL without any, or without stacks */
	struct op_location location;
};

/* Code of unknown extent has only its sampled instructions, as nothing says where others start. */
struct pp_function {
	const struct pp_row *row; /* all its samples, whether or not an instruction took them */
	OP_VEC(struct pp_instruction) instructions; /* ascending; may leave gaps, or be empty */
	bool shortened;				    /* by the context */
};

struct pp_assembly_request {
	const struct pp_request *profile;
	const char *options; /* as for objdump's -M, or NULL */
	uint64_t context;    /* how many instructions to keep on each side of a sampled one */
	struct op_sources *sources; /* to own the locations; NULL if none are wanted */
	const struct op_map *whole; /* symbols, by address, that `context` spares; or NULL */
};

struct pp_assembly {
	const struct pp_image *image;
	OP_VEC(struct pp_function) functions; /* in the order of their rows */
	struct op_error obstacle; /* if its code is not 0, why no function has instructions */

	uint64_t unplaced;   /* samples that no instruction took */
	uint64_t misaligned; /* those that were taken by the instruction that they lie within */
	uint64_t lineless;   /* those of instructions without a file, if locations are wanted */
	bool abridged;	     /* by PP_MAX_DISASSEMBLED */

	struct pp_code code;
	struct op_disassembler disassembler;
};

/*
 * Fills a zeroed assembly from rows by symbol, of one pp_image, which must outlive it. There must
 * be a row, and inlined functions must not be symbols. Free it even after a failure.
 */
int pp_assembly_load(struct pp_assembly *assembly, const struct pp_profile *profile,
		     const struct pp_rows *symbols, const struct pp_assembly_request *request,
		     struct op_error *error);
void pp_assembly_free(struct pp_assembly *assembly);
