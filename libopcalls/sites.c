// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of sites, and their stubs. A stub stands in for one return address: it calls the return
 * hook and jumps there. So the program finds its way back whatever the runtime believes of its
 * stack, and the stubs' one unwind rule leads exceptions through them.
 */
#include <sys/mman.h>

#include "libopcalls/runtime.h"

enum {
	STUB_SIZE = 1 << SITE_SHIFT,
	MAX_SITES = SITE_AREA / STUB_SIZE,
	STUBS_IN_PAGE = OPC_PAGE / STUB_SIZE,
};

uint32_t opc_buckets[1 << SITE_BUCKET_BITS];

static uint32_t site_count = 1; /* 0 ends a chain */
static uint32_t stub_count;

static uint32_t *bucket_of(uintptr_t caller, uintptr_t pc)
{
	return &opc_buckets[(uint32_t)(caller + 8 * pc) * SITE_HASH >> (32 - SITE_BUCKET_BITS)];
}

static const struct site *look_up(uintptr_t caller, uintptr_t pc)
{
	uint32_t index = __atomic_load_n(bucket_of(caller, pc), __ATOMIC_ACQUIRE);

	while (index && (opc_sites[index].caller != caller || opc_sites[index].pc != pc))
		index = opc_sites[index].next;
	return index ? &opc_sites[index] : NULL;
}

static void put_distance(uint8_t *at, uintptr_t target)
{
	uint32_t distance = (uint32_t)(target - (uintptr_t)at - 4);

	memcpy(at, &distance, sizeof(distance));
}

/* No page is ever both writable and executable. */
static bool add_stubs(void)
{
	static const uint8_t code[] = {
		0x90,			/* nop */
		0xe8, 0,    0, 0, 0,	/* call opc_return_hook */
		0xff, 0x25, 0, 0, 0, 0, /* jmp *site.caller */
	};
	uint8_t *page = opc_stubs + (size_t)stub_count * STUB_SIZE;

	/* Our process may have been forked while another thread was at the end of this. */
	if (page[0] && opc_syscall(SYS_mprotect, page, OPC_PAGE, PROT_READ | PROT_WRITE))
		return false;
	memset(page, 0xcc, OPC_PAGE);
	for (size_t i = 0; i < STUBS_IN_PAGE; i++) {
		uint8_t *stub = memcpy(page + i * STUB_SIZE, code, sizeof(code));

		put_distance(stub + 2, (uintptr_t)opc_return_hook);
		put_distance(stub + 8, (uintptr_t)&opc_sites[stub_count + i].caller);
	}
	if (opc_syscall(SYS_mprotect, page, OPC_PAGE, PROT_READ | PROT_EXEC))
		return false;
	__atomic_add_fetch(&stub_count, STUBS_IN_PAGE, __ATOMIC_RELEASE);
	return true;
}

static bool has_stub(uint32_t index)
{
	static bool is_refused;

	if (index < __atomic_load_n(&stub_count, __ATOMIC_ACQUIRE) || is_refused)
		return index < stub_count;
	uint64_t mask = opc_lock();

	while (stub_count <= index && !is_refused)
		is_refused = !add_stubs();
	opc_unlock(mask);
	return index < stub_count;
}

/* It takes no lock, whose system calls would show in the trace. So two threads may add one site. */
static const struct site *add(struct site site)
{
	uint32_t *bucket = bucket_of(site.caller, site.pc);
	uint32_t index = __atomic_fetch_add(&site_count, 1, __ATOMIC_RELAXED);

	if (index >= MAX_SITES || (site.caller && !has_stub(index))) {
		opc_report_trouble(OPC_NO_STUBS);
		return NULL;
	}
	opc_sites[index] = site;
	opc_sites[index].next = __atomic_load_n(bucket, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(bucket, &opc_sites[index].next, index, false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
	return &opc_sites[index];
}

void opc_prepare_sites(void)
{
	opc_populate(opc_buckets, sizeof(opc_buckets));
	opc_populate(opc_sites, OPC_PAGE);
}

const struct site *opc_find_site(uintptr_t caller, uintptr_t pc, bool is_ordinary)
{
	const struct site *known = look_up(caller, pc);

	if (known || __atomic_load_n(&site_count, __ATOMIC_RELAXED) > MAX_SITES)
		return known;
	struct site site = { .caller = caller, .pc = pc, .symbol = opc_find_function(pc) };

	if (is_ordinary && caller && !opc_is_stub(caller) && site.symbol->id <= UINT16_MAX &&
	    !(site.symbol->flags & ~OPC_NAMELESS) && !site.symbol->captures &&
	    opc.settings.uses_tsc && !opc.settings.min_ticks)
		site.record = site.symbol->id << 16 | OP_CALLS_CALL;
	return add(site);
}

/* Their stubs may still be on a stack. */
void opc_forget_sites(uintptr_t start, uintptr_t end)
{
	for (uint32_t i = 1; i < OPC_MIN(site_count, MAX_SITES); i++)
		if (opc_sites[i].pc >= start && opc_sites[i].pc < end)
			opc_sites[i].pc = 0;
}
