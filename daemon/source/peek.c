// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/peek.h"

#include <string.h>
#include <sys/uio.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

enum {
	PIECE = 4096,
	MAX_PIECES = 64
};

/* The line is "running", or ends in the two registers. */
static bool parse_registers(char *line, struct op_walk *walk)
{
	uint64_t values[2];

	for (int i = 0; i < 2; i++) {
		char *last = strrchr(line, ' ');

		if (!last || !op_parse_number(last + 1, OP_WALKED_ADDRESS, &values[i]))
			return false;
		*last = '\0';
	}
	walk->pc = values[0];
	walk->registers[OP_REG_SP] = values[1];
	walk->known = 1U << OP_REG_SP;
	walk->exact = true;
	return walk->pc;
}

/* A read stops at the first piece that fails, which is where the stack's mapping ends. */
static size_t read_stack(uint32_t tid, uint64_t start, uint8_t *into)
{
	struct iovec to = { into, (size_t)PIECE * MAX_PIECES }, from[MAX_PIECES];

	for (size_t i = 0; i < MAX_PIECES; i++)
		from[i] =
			(struct iovec){ (void *)(start + i * PIECE), PIECE }; /* NOLINT(*-to-ptr) */
	ssize_t size = process_vm_readv((pid_t)tid, &to, 1, from, MAX_PIECES, 0);

	return size < 0 ? 0 : (size_t)size;
}

int op_peek_at_thread(uint32_t pid, uint32_t tid, struct op_queue *queue, struct op_error *error)
{
	struct op_user_stack user = { .method = OP_UNWIND_COPY };
	struct op_record record = { .type = OP_RECORD_WAIT_STACK, .pid = pid, .tid = tid };
	op_auto_close int proc = op_proc_open(tid);
	char before[256], after[256];

	if (op_read_line(proc, "syscall", before, sizeof(before)))
		return 0;
	memcpy(after, before, sizeof(after));
	if (!parse_registers(after, &user.walk))
		return 0;
	op_auto_free uint8_t *copy = malloc((size_t)PIECE * MAX_PIECES);

	if (!copy)
		return op_fail_memory(error);
	user.copy = copy;
	user.copy_start = user.walk.registers[OP_REG_SP] / PIECE * PIECE;
	user.copy_size = read_stack(tid, user.copy_start, copy);
	record.time = op_now();
	/* If the thread has moved on meanwhile, the copy is of no one moment. */
	if (op_read_line(proc, "syscall", after, sizeof(after)) || strcmp(before, after) != 0)
		return 0;
	record.sample = (struct op_sample_record){ user.walk.pc, .stack_end = OP_STACK_UNSEEN,
						   .user = &user };
	return op_queue_push(queue, &record, error);
}
