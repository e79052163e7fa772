// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stops a command again and again, and walks each stopped stack both with our tables and with
 * libdw. Usage: compare_walks step|time INTERVAL STOPS COMMAND...
 *
 * The interval is a mean, in instructions or microseconds. It prints each disagreement, then the
 * number of stops, of our whole stacks, of frames compared and of disagreements.
 */
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "daemon/source/snapshot.h"
#include "libop/attribute/tasks.h"
#include "libop/attribute/vdso.h"
#include "libop/base/file.h"
#include "libop/base/random.h"
#include "libop/unwind/tables.h"

static pid_t child;
static struct op_tasks tasks;
static struct op_tables tables = { .memory.capacity = 1 << 22 };
static struct op_frames ours, theirs;
static uint64_t stops, whole, compared, disagreements;

static int take_record(void *context, const struct op_record *record, struct op_error *error)
{
	(void)context;
	return op_tasks_apply(&tasks, record) ? op_fail_memory(error) : 0;
}

static int find_code(void *context, uint64_t address, struct op_code *code)
{
	const struct op_task_process *process = context;
	const struct op_mapping *mapping = op_space_find(&process->space, address);

	*code = (struct op_code){ .obstacle = mapping ? 0 : OP_STACK_UNREADABLE };
	if (!mapping)
		return 0;
	const struct op_region *region = mapping->region;
	uint64_t key = op_hash_text(0, region->path);
	const struct op_table *table = op_tables_find(&tables, key, 0);

	if (!table) {
		op_auto_close int fd = region->kind == OP_IMAGE_VDSO
					       ? op_vdso_open(region)
					       : op_open_regular(AT_FDCWD, region->path, 0, NULL);

		table = op_tables_load(&tables, key, fd, 0);
	}
	if (!table || !table->cells)
		return -1;
	code->rule = *op_table_find(tables.memory.cells + table->first, table->rows,
				    address - mapping->start + mapping->offset);
	return 0;
}

static bool read_registers(struct op_walk *walk)
{
	struct user_regs_struct r;
	struct iovec to = { &r, sizeof(r) };

	if (ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &to))
		return false;
#ifdef __aarch64__
	memcpy(walk->registers, r.regs, sizeof(r.regs));
	walk->registers[OP_REG_SP] = r.sp;
	walk->pc = r.pc;
#else
	*walk = (struct op_walk){ r.rip, .registers = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi,
							r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11,
							r.r12, r.r13, r.r14, r.r15 } };
#endif
	walk->known = OP_ALL_REGISTERS;
	walk->exact = true;
	return true;
}

/* As perf_event's, the copy begins at the stack pointer. */
static bool walk_ours(void)
{
	static uint8_t copy[1 << 20];
	struct op_queue queue = { .deliver = take_record };
	struct op_user_stack stack = { OP_UNWIND_COPY, .copy = copy };
	char path[32];
	struct op_error error;

	snprintf(path, sizeof(path), "/proc/%d/mem", child);
	op_auto_close int memory = open(path, O_RDONLY | O_CLOEXEC);

	op_tasks_free(&tasks);
	if (!read_registers(&stack.walk) || op_snapshot_process((uint32_t)child, 0, &queue, &error))
		return false;
	stack.copy_start = stack.walk.registers[OP_REG_SP];
	ssize_t size = pread(memory, copy, sizeof(copy), (off_t)stack.copy_start);

	stack.copy_size = size < 0 ? 0 : (size_t)size;
	return !op_walk_stack(&stack, OP_BPF_MAX_FRAMES, find_code,
			      op_map_pointer(&tasks.processes, (uint32_t)child), &ours);
}

/* Past code without CFI, libdw guesses. */
static int take_frame(Dwfl_Frame *frame, void *dwfl)
{
	Dwarf_Addr pc, bias;
	Dwarf_Frame *rules = NULL;
	bool exact;

	if (!dwfl_frame_pc(frame, &pc, &exact) || theirs.len == OP_BPF_MAX_FRAMES)
		return DWARF_CB_ABORT;
	theirs.at[theirs.len++] = pc;
	Dwfl_Module *module = dwfl_addrmodule(dwfl, pc - !exact);
	Dwarf_CFI *cfi = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
	bool covered = cfi && !dwarf_cfi_addrframe(cfi, pc - !exact - bias, &rules);

	free(rules);
	return covered ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static bool walk_theirs(Dwfl *dwfl)
{
	theirs.len = 0;
	dwfl_report_begin(dwfl);
	if (dwfl_linux_proc_report(dwfl, child) || dwfl_report_end(dwfl, NULL, NULL) ||
	    (!stops && dwfl_linux_proc_attach(dwfl, child, true)))
		return false;
	dwfl_getthread_frames(dwfl, child, take_frame, dwfl);
	return theirs.len;
}

static void print_frames(const char *label, const struct op_frames *frames)
{
	const struct op_task_process *process = op_map_pointer(&tasks.processes, (uint32_t)child);

	printf("%s, end %d:", label, frames->end);
	for (unsigned i = 0; i < frames->len; i++) {
		uint64_t pc = frames->at[i] & OP_WALKED_ADDRESS;
		const struct op_mapping *mapping = op_space_find(&process->space, pc);

		printf(" %s+%" PRIx64, mapping ? op_base_name(mapping->region->path) : "?",
		       mapping ? pc - mapping->start + mapping->offset : pc);
	}
	putchar('\n');
}

static void compare(void)
{
	unsigned same = 0;

	while (same < OP_MIN(ours.len, theirs.len) &&
	       (ours.at[same] & OP_WALKED_ADDRESS) == theirs.at[same])
		same++;
	stops++;
	whole += ours.end == OP_STACK_ROOT;
	compared += same;
	disagreements += same < theirs.len;
	if (same < theirs.len || ours.end != OP_STACK_ROOT)
		print_frames("ours", &ours);
	if (same < theirs.len)
		print_frames("libdw", &theirs);
}

/* Lets the command go on until the signal stops it, and passes others on. False at its end. */
static bool resume(enum __ptrace_request request, uint64_t microseconds, int stopper)
{
	for (long passed = 0;;) {
		int status;

		ptrace(request, child, 0, passed);
		if (microseconds) {
			op_sleep(microseconds * OP_MICROSECOND);
			kill(child, stopper);
			microseconds = 0;
		}
		if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
			return false;
		if (WSTOPSIG(status) == stopper)
			return true;
		passed = WSTOPSIG(status);
	}
}

static bool advance(bool stepping, uint64_t amount)
{
	if (!stepping)
		return resume(PTRACE_CONT, amount, SIGSTOP);
	while (amount--)
		if (!resume(PTRACE_SINGLESTEP, 0, SIGTRAP))
			return false;
	return true;
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			 const char *file, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc;
	*found = NULL;
	return -1;
}

int main(int argc, char **argv)
{
	static const Dwfl_Callbacks callbacks = { dwfl_linux_proc_find_elf,
						  .find_debuginfo = no_debug_file };
	struct op_random random = { 1 };
	uint64_t interval, limit;
	bool alive = true;
	int status = 0;

	if (argc < 5 || !op_parse_number(argv[2], 1000000, &interval) || !interval ||
	    !op_parse_number(argv[3], UINT64_MAX, &limit))
		return 2;
	child = fork();
	if (!child) {
		if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
			execvp(argv[4], argv + 4);
		_exit(127);
	}
	if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
		return 3;
	Dwfl *dwfl = dwfl_begin(&callbacks);

	while (alive && stops < limit && walk_ours() && walk_theirs(dwfl)) {
		compare();
		alive = advance(*argv[1] == 's', 1 + op_random_next(&random) % (2 * interval - 1));
	}
	if (alive)
		kill(child, SIGKILL);
	dwfl_end(dwfl);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", stops, whole, compared,
	       disagreements);
	return alive && stops < limit;
}
