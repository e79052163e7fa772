// SPDX-License-Identifier: GPL-2.0-or-later
/* The loaded binaries and their symbols. The list only grows, so hooks read it without the lock. */
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "libopcalls/runtime.h"

enum {
	MAX_OBJECTS = 16384,
	PAUSE_MICROSECONDS = 100,
	MAX_PAUSES = 20000,
};

static struct object objects[MAX_OBJECTS];
static size_t object_count;
static unsigned long long known_changes;

struct scan {
	size_t index;
	unsigned long long changes;
	uint64_t mask;
	bool is_locked;
};

static struct object describe(const struct dl_phdr_info *info)
{
	struct object object = { .bias = info->dlpi_addr, .start = UINTPTR_MAX };
	const ElfW(Phdr) *headers = info->dlpi_phdr;

	object.fingerprint = opc_fingerprint(0, headers, info->dlpi_phnum * sizeof(*headers));
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		uintptr_t start = object.bias + headers[i].p_vaddr;

		if (headers[i].p_type == PT_NOTE && headers[i].p_memsz)
			object.fingerprint = opc_fingerprint(object.fingerprint, opc_pointer(start),
							     headers[i].p_filesz);
		if (headers[i].p_type != PT_LOAD)
			continue;
		object.start = OPC_MIN(object.start, start);
		object.end = OPC_MAX(object.end, start + headers[i].p_memsz);
	}
	return object;
}

static bool holds(const struct object *object, uintptr_t address)
{
	return address >= object->start && address < object->end;
}

static void retire(struct object *object)
{
	object->is_unloaded = true;
	opc_forget_sites(object->start, object->end);
	if (!object->trampolines)
		return;
	opc_forget_sites(object->trampolines, object->trampolines + object->trampolines_size);
	opc_unmap(opc_pointer(object->trampolines), object->trampolines_size);
}

/* Frames may still point into the table of an unloaded binary, so that is kept, and used again. */
static void add(struct object found, const char *name, bool is_program)
{
	static struct opc_request request = { .kind = OPC_OBJECT };
	struct opc_answer answer = { 0 };
	struct object *object = objects;

	while (object < objects + object_count &&
	       !(object->is_unloaded && object->fingerprint == found.fingerprint))
		object++;
	if (object == objects + MAX_OBJECTS) {
		opc_report_trouble(OPC_TOO_MANY_OBJECTS);
		return;
	}
	request.is_program = is_program;
	request.address = found.start;
	request.fingerprint = found.fingerprint;
	strncpy(request.name, name, sizeof(request.name) - 1);
	found.table = opc_ask(&request, &answer, PROT_READ);
	if (!found.table) {
		opc_report_trouble(OPC_NO_TABLE);
		return;
	}
	if (object->table && object->table->image == found.table->image) {
		opc_unmap(found.table, answer.size);
		found.table = object->table;
	}
	if (is_program)
		opc.process.program = found.table->image;
	found.was_seen = found.is_unloaded = true;
	*object = found;
	opc_patch(object);
	__atomic_store_n(&object->is_unloaded, false, __ATOMIC_RELEASE);
	if (object == objects + object_count)
		__atomic_store_n(&object_count, object_count + 1, __ATOMIC_RELEASE);
}

/* The loader's lock is taken before ours, as it is by a hook in a callback of the program's. */
static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
	struct scan *scan = context;

	(void)size;
	if (scan->index++ == 0) {
		scan->mask = opc_lock();
		scan->is_locked = true;
		scan->changes = info->dlpi_adds + info->dlpi_subs;
		if (scan->changes == known_changes)
			return 1;
		for (size_t i = 0; i < object_count; i++)
			objects[i].was_seen = false;
	}
	struct object found = describe(info);

	if (holds(&found, (uintptr_t)&opc) || holds(&found, getauxval(AT_SYSINFO_EHDR)))
		return 0;
	for (struct object *old = objects; old < objects + object_count; old++) {
		if (old->is_unloaded || old->start >= found.end || old->end <= found.start)
			continue;
		if (old->start == found.start && old->fingerprint == found.fingerprint) {
			old->was_seen = true;
			return 0;
		}
		retire(old);
	}
	add(found, info->dlpi_name ?: "", scan->index == 1);
	return 0;
}

/*
 * A scan holds a lock of the loader's, which would stay locked for ever in a child that is forked
 * meanwhile. So scans and forks wait for each other. Either may hold a lock of the program's that
 * the other needs, and so they give up in the end.
 */
void opc_before_fork(void)
{
	__atomic_add_fetch(&opc_fresh.forks, 1, __ATOMIC_SEQ_CST);
	for (int i = 0; i < MAX_PAUSES && __atomic_load_n(&opc_fresh.scans, __ATOMIC_SEQ_CST); i++)
		opc_sleep(PAUSE_MICROSECONDS);
}

void opc_after_fork(void)
{
	__atomic_sub_fetch(&opc_fresh.forks, 1, __ATOMIC_SEQ_CST);
}

static void end_scan(void)
{
	__atomic_sub_fetch(&opc_fresh.scans, 1, __ATOMIC_SEQ_CST);
}

static void begin_scan(void)
{
	for (int i = 0;; i++) {
		__atomic_add_fetch(&opc_fresh.scans, 1, __ATOMIC_SEQ_CST);
		if (i == MAX_PAUSES || !__atomic_load_n(&opc_fresh.forks, __ATOMIC_SEQ_CST))
			return;
		end_scan();
		opc_sleep(PAUSE_MICROSECONDS);
	}
}

void opc_scan_objects(void)
{
	struct scan scan = { 0 };
	struct opc_libc saved;

	if (opc.state != OPC_RECORDING || !opc_libc_begin(&saved))
		return;
	begin_scan();
	if (dl_iterate_phdr(visit, &scan) == 0) {
		for (size_t i = 0; i < object_count; i++)
			if (!objects[i].was_seen && !objects[i].is_unloaded)
				retire(&objects[i]);
		known_changes = scan.changes;
	}
	if (scan.is_locked)
		opc_unlock(scan.mask);
	end_scan();
	opc_libc_end(&saved);
}

/* A thread of the parent may have held that lock for the program. */
void opc_scan_own_objects(void)
{
	if (opc_fresh.has_loaded)
		opc_scan_objects();
}

static const struct object *find_object(uintptr_t address)
{
	size_t count = __atomic_load_n(&object_count, __ATOMIC_ACQUIRE);

	for (const struct object *object = objects; object < objects + count; object++)
		if (!__atomic_load_n(&object->is_unloaded, __ATOMIC_ACQUIRE) &&
		    (holds(object, address) ||
		     address - object->trampolines < object->trampolines_size))
			return object;
	return NULL;
}

/* The last one that does not begin above the address, or NULL. */
static const struct opc_symbol *find_symbol(const struct object *object, uintptr_t address)
{
	const struct opc_table *table = object->table;
	size_t low = 0, high = table->symbol_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->symbols[middle].start <= address - object->bias)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &table->symbols[low - 1] : NULL;
}

const struct opc_symbol *opc_find_function(uintptr_t pc)
{
	static const struct opc_symbol nowhere = { .id = OPC_UNKNOWN_SYMBOL };
	const struct object *object = find_object(pc);

	if (!object) {
		opc_scan_objects();
		object = find_object(pc);
	}
	if (!object)
		return &nowhere;
	if (!holds(object, pc))
		return opc_trampoline_symbol(object, pc);
	const struct opc_symbol *symbol = find_symbol(object, pc);

	return symbol && pc - object->bias - symbol->start < symbol->size ? symbol
									  : &object->table->unknown;
}

uint32_t opc_find_pointee(uintptr_t address)
{
	const struct object *object = find_object(address);
	const struct opc_symbol *symbol = object ? find_symbol(object, address) : NULL;

	if (!symbol || symbol->start != address - object->bias || symbol->flags & OPC_NAMELESS)
		return 0;
	return symbol->id;
}
