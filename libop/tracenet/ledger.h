// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps account of the pages that reach a listener: it puts each CPU's in order, drops repeats and
 * finds the gaps. It holds no page itself. Those go to a store, in numbered slots.
 */
#pragma once

#include "libop/base/vec.h"
#include "libop/tracenet/message.h"
#include "libop/tracenet/page.h"

/* Puts a page in the next slot, from 0. */
typedef int op_net_store_fn(void *context, const uint8_t *page, struct op_error *error);

struct op_net_entry {
	uint64_t rank; /* its number if it has one; or else its time over UDP, its slot over TCP */
	uint32_t cpu, slot, checksum;
	bool blank, after_gap;
};

/* One CPU's share. */
struct op_net_lane {
	uint64_t arrived, kept, repeated, reordered; /* pages */
	uint64_t lost; /* pages or datagrams, the damaged ones included */
	uint64_t highest_rank;
	bool ends_in_gap;
};

/* A zeroed one can be freed. */
struct op_net_ledger {
	struct op_net_terms terms;
	struct op_net_layout layout;
	op_net_store_fn *store;
	void *context;
	struct op_net_lane *lanes;
	OP_VEC(struct op_net_entry) entries;
};

/* The first four members must be set. */
int op_net_ledger_open(struct op_net_ledger *ledger, struct op_error *error);
/* Takes a datagram; or, over TCP, a page or the stump that ends a stream. */
int op_net_ledger_take(struct op_net_ledger *ledger, uint32_t cpu, const uint8_t *bytes,
		       size_t size, struct op_error *error);
/* Notes that so many pages or datagrams failed to arrive just now. */
void op_net_ledger_miss(struct op_net_ledger *ledger, uint32_t cpu, uint64_t count);
/* Whether as many pages have come as were sent. */
bool op_net_ledger_meets(const struct op_net_ledger *ledger, const uint32_t *tally);
/* Leaves the entries that belong in the file, by CPU and in order. `tally` may be NULL. */
void op_net_ledger_settle(struct op_net_ledger *ledger, const uint32_t *tally);
void op_net_ledger_free(struct op_net_ledger *ledger);
