// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes PLT entries and patchable functions call the entry hook. The GOT is left alone, so lazy
 * binding and the addresses of functions stay as they are.
 *
 * A page of trampolines lies within reach of a 32-bit jump. It begins with the hook's address and
 * a jump through that, and then has "call HOOK; jmp *GOT_SLOT" for each patch.
 */
#include <sys/mman.h>

#include "libopcalls/runtime.h"

enum {
	TRAMPOLINE_SIZE = 16,
	HOOK_JUMP = 8, /* in the first one */
	NOP = 0x90,
	BREAKPOINT = 0xcc,
	CALL = 0xe8,
	JUMP = 0xe9,
	INDIRECT = 0xff,
	INDIRECT_CALL = 0x15,
	INDIRECT_JUMP = 0x25,
};

static const struct opc_patch *patches_of(const struct opc_table *table)
{
	return (const struct opc_patch *)(table->symbols + table->symbol_count);
}

const struct opc_symbol *opc_trampoline_symbol(const struct object *object, uintptr_t pc)
{
	size_t index = (pc - object->trampolines) / TRAMPOLINE_SIZE - 1;

	return &object->table->symbols[patches_of(object->table)[index].symbol];
}

#ifdef __x86_64__
/* Above a program lies its heap, so the search goes down. */
static uint8_t *map_near(const struct object *object, size_t size)
{
	uintptr_t start = object->start & -(uintptr_t)OPC_PAGE;

	for (uintptr_t distance = size;
	     distance < start && object->end - start + distance < INT32_MAX;
	     distance += OPC_MAX(size, distance / 8 & -(uintptr_t)OPC_PAGE)) {
		uint8_t *memory = opc_map(start - distance, size, PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);

		if ((uintptr_t)memory == start - distance)
			return memory;
		if (memory)
			opc_unmap(memory, size);
	}
	return NULL;
}

static uint8_t *put_distance(uint8_t *at, const void *target)
{
	int32_t distance = (int32_t)((intptr_t)target - (intptr_t)at - 4);

	memcpy(at, &distance, sizeof(distance));
	return at + sizeof(distance);
}

static uint8_t *put_indirect(uint8_t *at, uint8_t operation, const void *pointer)
{
	at[0] = INDIRECT;
	at[1] = operation;
	return put_distance(at + 2, pointer);
}

static bool write_trampolines(const struct object *object, uint8_t *page, size_t size)
{
	const struct opc_patch *patches = patches_of(object->table);
	uintptr_t hook = (uintptr_t)opc_entry_hook;

	memcpy(page, &hook, sizeof(hook));
	put_indirect(page + HOOK_JUMP, INDIRECT_JUMP, page);
	for (size_t i = 0; i < object->table->patch_count; i++) {
		const uint8_t *code = opc_pointer(object->bias + patches[i].address);
		int32_t distance;

		if (!patches[i].is_jump)
			continue;
		memcpy(&distance, code + 2, sizeof(distance));
		put_indirect(put_indirect(page + (i + 1) * TRAMPOLINE_SIZE, INDIRECT_CALL, page),
			     INDIRECT_JUMP, code + 6 + distance);
	}
	return opc_syscall(SYS_mprotect, page, size, PROT_READ | PROT_EXEC) == 0;
}

static void apply(const struct opc_patch *patch, uint8_t *code, const uint8_t *target)
{
	/* A debugger or a uprobe has been there first. */
	if (code[0] == BREAKPOINT)
		return;
	code[0] = patch->is_jump ? JUMP : CALL;
	for (uint8_t *rest = put_distance(code + 1, target); rest < code + patch->size; rest++)
		*rest = NOP;
}

static bool patch_code(const struct object *object, uint8_t *page)
{
	const struct opc_patch *patches = patches_of(object->table);
	size_t count = object->table->patch_count;

	for (size_t i = 0, next = 0; i < count;) {
		uintptr_t start = (object->bias + patches[i].address) & -(uintptr_t)OPC_PAGE, end;

		/* One run of pages with no hole in it. */
		do
			end = object->bias + patches[next].address + patches[next].size;
		while (++next < count && object->bias + patches[next].address < end + OPC_PAGE);
		if (opc_syscall(SYS_mprotect, start, end - start,
				PROT_READ | PROT_WRITE | PROT_EXEC))
			return false;
		for (; i < next; i++)
			apply(&patches[i], opc_pointer(object->bias + patches[i].address),
			      page + (patches[i].is_jump ? (i + 1) * TRAMPOLINE_SIZE : HOOK_JUMP));
		opc_syscall(SYS_mprotect, start, end - start, PROT_READ | PROT_EXEC);
	}
	return true;
}

void opc_patch(struct object *object)
{
	size_t size = ((size_t)object->table->patch_count + 1) * TRAMPOLINE_SIZE;

	if (!object->table->patch_count)
		return;
	size = (size + OPC_PAGE - 1) & -(size_t)OPC_PAGE;
	uint8_t *page = map_near(object, size);

	object->trampolines = (uintptr_t)page;
	object->trampolines_size = page ? size : 0;
	if (!page || !write_trampolines(object, page, size) || !patch_code(object, page))
		opc_report_trouble(OPC_CANNOT_PATCH);
}
#else
void opc_patch(struct object *object)
{
	if (object->table->patch_count)
		opc_report_trouble(OPC_CANNOT_PATCH);
}
#endif
