// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies arguments and results. No pointer is trusted, since a signature may be wrong. */
#include "libopcalls/runtime.h"

enum {
	X87_IN_FXSAVE = 32
};

static uint64_t integer_register(const struct values *values, uint32_t index)
{
	const struct registers *r = values->registers;
	const uintptr_t arguments[] = { r->rdi, r->rsi, r->rdx, r->rcx, r->r8, r->r9 };

	if (values->are_results)
		return index ? r->rdx : r->rax;
	return index < sizeof(arguments) / sizeof(arguments[0]) ? arguments[index] : 0;
}

/* Unlike a load, this raises no exception if the register is empty. */
static __attribute__((noinline)) void fetch_x87(uint64_t bits[2])
{
	uint8_t area[512] __attribute__((aligned(16))) = { 0 };

#ifdef __x86_64__
	__asm__ volatile("fxsave64 %0" : "=m"(area));
#endif
	memcpy(bits, area + X87_IN_FXSAVE, 2 * sizeof(bits[0]));
}

static void fetch(const struct thread *thread, const struct values *values,
		  const struct op_capture *capture, uint64_t bits[2])
{
	size_t size = capture->kind == OP_CAPTURE_BITS ? OPC_MIN(capture->size, 16) : 8;
	uintptr_t address = values->slot + sizeof(uintptr_t) + capture->index;

	switch (capture->place) {
	case OP_IN_INTEGER:
		bits[0] = integer_register(values, capture->index);
		break;
	case OP_IN_VECTOR:
		bits[0] = values->registers->vectors[capture->index % 8][0];
		bits[1] = values->registers->vectors[capture->index % 8][1];
		break;
	case OP_IN_STACK:
		if ((address + size - 1) / OPC_PAGE == values->slot / OPC_PAGE)
			memcpy(bits, opc_pointer(address), size);
		else
			opc_read(thread->tid, bits, address, size);
		break;
	default:
		fetch_x87(bits);
	}
	if (size % 8)
		bits[size / 8] &= (UINT64_C(1) << 8 * (size % 8)) - 1;
}

/* `length` is SIZE_MAX for a string that ends in a NUL. */
static uint8_t *put_string(uint8_t *at, const struct thread *thread, uintptr_t address,
			   size_t length)
{
	char text[OP_MAX_CAPTURED_STRING + 1];
	size_t wanted = OPC_MIN(length, sizeof(text)), size = 0;
	size_t readable = address && wanted ? opc_read(thread->tid, text, address, wanted) : 0;

	if (!readable && wanted)
		return opc_put_varint(opc_put_varint(at, 0), address);
	while (size < readable && (length != SIZE_MAX || text[size]))
		size++;
	bool goes_on = length == SIZE_MAX ? size == readable : size < length;

	if (size > OP_MAX_CAPTURED_STRING) {
		size = OP_MAX_CAPTURED_STRING;
		goes_on = true;
	}
	at = opc_put_varint(at, 1 + 2 * size + goes_on);
	return (uint8_t *)memcpy(at, text, size) + size;
}

static uint8_t *put_std_string(uint8_t *at, const struct thread *thread, uintptr_t address)
{
	uintptr_t parts[2];

	if (opc_read(thread->tid, parts, address, sizeof(parts)) != sizeof(parts))
		return opc_put_varint(opc_put_varint(at, 0), address);
	return put_string(at, thread, parts[0], OPC_MIN(parts[1], SIZE_MAX - 1));
}

uint8_t *opc_put_values(uint8_t *at, const struct thread *thread, const struct values *values)
{
	for (uint32_t i = 0; i < values->count; i++) {
		const struct op_capture *capture = &values->captures[i];
		uint64_t bits[2] = { 0 };

		fetch(thread, values, capture, bits);
		switch (capture->kind) {
		case OP_CAPTURE_POINTER:
			at = opc_put_varint(opc_put_varint(at, bits[0]), opc_find_pointee(bits[0]));
			break;
		case OP_CAPTURE_STRING:
			at = put_string(at, thread, bits[0], SIZE_MAX);
			break;
		case OP_CAPTURE_STD_STRING:
			at = put_std_string(at, thread, bits[0]);
			break;
		default:
			at = opc_put_varint(at, bits[0]);
			if (capture->size > 8)
				at = opc_put_varint(at, bits[1]);
		}
	}
	return at;
}
