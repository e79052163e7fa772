/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the generated function that lay at an address of a process at a given time. */
#pragma once

#include "libop/store/sample.h"

/* Each function is cut into aligned blocks, so overlaps cost a search no extra time. */
struct pp_jit_block {
	uint32_t process, level; /* the block has 2^level bytes */
	uint64_t start, time, order;
	uint32_t code;
	bool disputed; /* an earlier function in this very block has another name */
};

/* A zeroed one is empty. */
struct pp_jit {
	OP_VEC(struct pp_jit_block) blocks;
	uint64_t levels;	 /* a bit for each that is in use */
	OP_VEC(uint32_t) images; /* by the function's ID; 0 until it is hit */
};

/* Both return -1 without memory. */
int pp_jit_index(struct pp_jit *jit, const struct op_catalog *catalog);
/*
 * Moves an offset in anonymous memory into an image of the kind OP_IMAGE_JIT, which it adds to the
 * catalog with its symbol, if a name is known. Returns 1 if several names fit and nothing tells
 * which was there at the time, and otherwise 0.
 */
int pp_jit_locate(struct pp_jit *jit, struct op_catalog *catalog, const struct op_sample *sample,
		  uint32_t *image, uint64_t *offset);

/* The times from `first` to `last`, both included. */
struct pp_jit_span {
	uint64_t first, last;
};

/* Narrows a span around the sample's time to when pp_jit_locate() gives the same function. */
void pp_jit_narrow(const struct pp_jit *jit, const struct op_catalog *catalog,
		   const struct op_sample *sample, uint32_t image, uint64_t offset,
		   struct pp_jit_span *span);
void pp_jit_free(struct pp_jit *jit);
