// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_arena.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "libop/base/clock.h"

/* In the key of a process whose PID means nothing to us. */
#define FOREIGN (UINT64_C(1) << 32)

enum {
	MAX_PROCESSES = 1 << 30,
	COPY_TRIES = 100,
};

struct record_block {
	uint32_t index;
	struct opc_block_head head;
};

struct stream {
	uint32_t pid, tid;
	bool is_foreign, is_dead;
	uint32_t next_block, next_chunk;
	size_t written; /* of the next block */
	char task_name[16];
};

int record_arena_open(struct record_arena *arena, struct opc_settings settings,
		      struct op_error *error)
{
	op_auto_close int fd = memfd_create("opcalls", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	void *memory = MAP_FAILED;
	pthread_mutexattr_t robust;

	if (fd >= 0 && ftruncate(fd, sizeof(struct opc_arena)) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		memory = mmap(NULL, sizeof(struct opc_arena), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_NORESERVE, fd, 0);
	if (memory == MAP_FAILED)
		return op_fail_errno(error,
				     "cannot set aside 1 GiB of addresses for the calls (see "
				     "\"ulimit -v\" and \"ulimit -f\")");
	arena->fd = op_take_fd(&fd);
	arena->shared = memory;
	arena->shared->settings = arena->settings = settings;
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&arena->shared->life, &robust);
	pthread_mutex_lock(&arena->shared->life);
	return 0;
}

/* Unlocking the mutex would follow pointers that lie in shared memory. */
void record_arena_abandon(struct record_arena *arena)
{
	__atomic_store_n((uint32_t *)&arena->shared->life, 0, __ATOMIC_RELAXED);
}

/* It stays mapped, since libc's list of robust mutexes leads there. */
void record_arena_close(struct record_arena *arena)
{
	if (arena->shared) {
		record_arena_abandon(arena);
		op_close(&arena->fd);
	}
	op_map_each(slot, &arena->streams)
		free(slot->pointer);
	op_map_free(&arena->streams);
	op_map_free(&arena->processes);
	op_vec_free(&arena->defined);
	op_vec_free(&arena->blocks);
}

static void *check_memory(struct record_arena *arena, void *memory)
{
	if (!memory)
		arena->writer->failure = ENOMEM;
	return memory;
}

void record_arena_begin_process(struct record_arena *arena, const struct opc_process *process)
{
	const char *program = record_images_path(arena->images, process->program);
	size_t at = process->id / 8;

	if (process->id >= MAX_PROCESSES ||
	    (at >= arena->defined.len &&
	     !check_memory(arena, op_vec_extend(&arena->defined, at + 1 - arena->defined.len))) ||
	    arena->defined.at[at] >> process->id % 8 & 1)
		return;
	arena->defined.at[at] |= 1U << process->id % 8;
	op_calls_define_numbers(arena->writer, OP_DEFINE_PROCESS, program, strlen(program) + 1,
				process->id, process->pid, process->parent, process->origin,
				process->started);
	struct op_map_slot *slot = check_memory(
		arena, op_map_put(&arena->processes,
				  process->foreign ? FOREIGN | process->id : process->pid));

	if (slot)
		slot->number = OP_MAX(slot->number, process->id);
}

static struct stream *add_stream(struct record_arena *arena, const struct opc_block_head *head)
{
	struct stream *stream = calloc(1, sizeof(*stream));
	struct op_map_slot *slot = stream ? op_map_put(&arena->streams, head->stream) : NULL;

	if (!slot) {
		arena->writer->failure = ENOMEM;
		free(stream);
		return NULL;
	}
	*stream = (struct stream){ .pid = head->process.pid,
				   .tid = head->tid,
				   .is_foreign = head->process.foreign };
	record_arena_begin_process(arena, &head->process);
	op_calls_define_numbers(arena->writer, OP_DEFINE_STREAM, NULL, 0, head->stream,
				head->process.id, head->tid, head->level);
	memcpy(stream->task_name, head->task_name, sizeof(stream->task_name) - 1);
	if (head->level == OP_LEVEL_PROGRAM)
		op_calls_define_numbers(arena->writer, OP_DEFINE_NAME, stream->task_name,
					strlen(stream->task_name) + 1, head->tid,
					head->process.started);
	return slot->pointer = stream;
}

static struct stream *stream_of(struct record_arena *arena, const struct opc_block_head *head)
{
	return op_map_pointer(&arena->streams, head->stream) ?: add_stream(arena, head);
}

static int compare_blocks(const void *left, const void *right)
{
	const struct opc_block_head *a = &((const struct record_block *)left)->head;
	const struct opc_block_head *b = &((const struct record_block *)right)->head;

	return OP_COMPARE(a->first_time, b->first_time) ?: OP_COMPARE(a->number, b->number);
}

static void list_blocks(struct record_arena *arena, enum opc_block_state state)
{
	struct opc_arena *shared = arena->shared;
	uint32_t used = __atomic_load_n(&shared->blocks_used, __ATOMIC_RELAXED);

	arena->blocks.len = 0;
	for (uint32_t i = 0; i < OP_MIN(used, OPC_BLOCKS); i++) {
		if (__atomic_load_n(&shared->states[i], __ATOMIC_ACQUIRE) != state)
			continue;
		struct record_block *block = check_memory(arena, op_vec_add(&arena->blocks));

		if (block)
			*block = (struct record_block){ i, shared->blocks[i].head };
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	}
	op_vec_sort(&arena->blocks, compare_blocks);
}

static size_t filled(const struct opc_block_head *head)
{
	return OP_MIN(head->cursor - head->base, sizeof(((struct opc_block *)NULL)->records));
}

static struct op_calls_piece piece_of(const struct record_arena *arena,
				      const struct record_block *block, const struct stream *stream,
				      size_t end)
{
	return (struct op_calls_piece){
		.stream = block->head.stream,
		.number = stream->next_chunk,
		.first_time = block->head.first_time,
		.continues = stream->written > 0,
		.records = arena->shared->blocks[block->index].records + stream->written,
		.size = end > stream->written ? end - stream->written : 0,
	};
}

static void save(struct record_arena *arena, const struct record_block *block,
		 struct stream *stream, size_t end)
{
	struct op_calls_piece piece = piece_of(arena, block, stream, end);

	if (!piece.size)
		return;
	op_calls_write(arena->writer, &piece);
	stream->next_chunk++;
	stream->written = end;
}

static void take(struct record_arena *arena, const struct record_block *block,
		 struct stream *stream)
{
	save(arena, block, stream, filled(&block->head));
	stream->written = 0;
	stream->next_block++;
	__atomic_store_n(&arena->shared->states[block->index], OPC_FREE, __ATOMIC_RELEASE);
}

/* A block can be seen to be full before the one that came before it is. */
size_t record_arena_collect(struct record_arena *arena)
{
	size_t count = 0;

	list_blocks(arena, OPC_FULL);
	op_vec_each(block, &arena->blocks) {
		struct stream *stream = stream_of(arena, &block->head);

		if (!stream || block->head.number != stream->next_block)
			continue;
		take(arena, block, stream);
		__atomic_sub_fetch(&arena->shared->blocks_full, 1, __ATOMIC_RELAXED);
		count++;
	}
	return count;
}

static void find_streams(struct record_arena *arena)
{
	list_blocks(arena, OPC_LIVE);
	op_vec_each(block, &arena->blocks)
		stream_of(arena, &block->head);
}

/* Under -t, a thread can still take back what lies past this. */
static size_t settled(const struct record_arena *arena, const struct opc_block_head *head)
{
	return arena->settings.min_ticks ? OP_MIN(head->stable, filled(head)) : filled(head);
}

/* The streams that are marked as dead were so before their blocks are looked at. */
static void take_from_dead(struct record_arena *arena, bool saves_living)
{
	OP_VEC(uint64_t) dead = { 0 };

	record_arena_collect(arena);
	list_blocks(arena, OPC_LIVE);
	op_vec_each(block, &arena->blocks) {
		struct stream *stream = op_map_pointer(&arena->streams, block->head.stream);

		if (!stream || block->head.number != stream->next_block)
			continue;
		if (stream->is_dead)
			take(arena, block, stream);
		else if (saves_living)
			save(arena, block, stream, settled(arena, &block->head));
	}
	op_map_each(slot, &arena->streams)
		if (((struct stream *)slot->pointer)->is_dead && op_vec_push(&dead, slot->key))
			break;
	op_vec_each(id, &dead) {
		free(op_map_pointer(&arena->streams, *id));
		op_map_remove(&arena->streams, *id);
	}
	op_vec_free(&dead);
}

static void state_losses(struct record_arena *arena)
{
	static const char *const troubles[] = {
		"some code could not be patched, so library calls or those of -P are missing",
		"not every return address could be given a stub, so some returns are estimated",
		"a process has loaded more than 16384 binaries, and the rest have no names",
		"the program had to wait for the recorder, which has made some calls longer",
		("a library was opened with RTLD_DEEPBIND or dlmopen(), so any functions that it "
		 "has "
		 "with -pg or -finstrument-functions are missing"),
		("a library has no names, as its process was out of descriptors or memory, or had "
		 "entered "
		 "another network namespace"),
	};
	uint32_t fresh = arena->shared->troubles & ~arena->stated_troubles;

	for (unsigned cause = 1; cause < OP_LOST_CAUSES; cause++) {
		uint64_t count = __atomic_load_n(&arena->shared->lost[cause], __ATOMIC_RELAXED);

		if (count != arena->stated_losses[cause])
			op_calls_define_numbers(arena->writer, OP_DEFINE_LOSS, NULL, 0, cause,
						count);
		arena->stated_losses[cause] = count;
	}
	for (size_t i = 0; i < OP_COUNT(troubles); i++)
		if (fresh >> i & 1)
			op_calls_note(arena->writer, "%s", troubles[i]);
	arena->stated_troubles |= fresh;
}

/* Only its parent learns how a process has ended. */
static void find_endings(struct record_arena *arena, bool all_have_ended)
{
	OP_VEC(uint64_t) ended = { 0 };

	op_map_each(slot, &arena->processes) {
		bool is_gone = all_have_ended || (slot->key && slot->key <= INT_MAX &&
						  kill((pid_t)slot->key, 0) && errno == ESRCH);

		if (is_gone && op_vec_push(&ended, slot->key) == 0)
			op_calls_define_numbers(arena->writer, OP_DEFINE_ENDING, NULL, 0,
						slot->number, OP_ENDED_SOMEHOW, 0, 0);
	}
	op_vec_each(key, &ended)
		op_map_remove(&arena->processes, *key);
	op_vec_free(&ended);
}

void record_arena_sweep(struct record_arena *arena, bool all_have_ended)
{
	find_streams(arena);
	op_map_each(slot, &arena->streams) {
		struct stream *stream = slot->pointer;

		stream->is_dead =
			all_have_ended ||
			(!stream->is_foreign && (pid_t)stream->pid > 0 &&
			 tgkill((pid_t)stream->pid, (pid_t)stream->tid, 0) && errno == ESRCH);
	}
	take_from_dead(arena, !arena->writer->ring);
	find_endings(arena, all_have_ended);
	state_losses(arena);
}

/* Returns how much of the block it has copied, which no thread has changed meanwhile. */
static size_t copy_records(const struct record_arena *arena, const struct opc_block *from,
			   uint8_t *to)
{
	struct opc_block_head head;

	for (int i = 0; i < COPY_TRIES; i++) {
		uint32_t rewinds = __atomic_load_n(&from->head.rewinds, __ATOMIC_ACQUIRE);

		head = from->head;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		memcpy(to, from->records, filled(&head));
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (__atomic_load_n(&from->head.rewinds, __ATOMIC_RELAXED) == rewinds)
			return filled(&head);
	}
	return settled(arena, &head);
}

/* A block that has filled since the last collection is still its stream's next. */
void record_arena_copy(struct record_arena *arena, struct op_calls_writer *copy)
{
	static const enum opc_block_state states[] = { OPC_LIVE, OPC_FULL };
	op_auto_map struct op_map copied = { 0 };
	op_auto_free uint8_t *records = malloc(OPC_BLOCK_SIZE);

	for (size_t i = 0; check_memory(arena, records) && i < OP_COUNT(states); i++) {
		list_blocks(arena, states[i]);
		op_vec_each(block, &arena->blocks) {
			struct stream *stream = op_map_pointer(&arena->streams, block->head.stream);

			if (!stream || block->head.number != stream->next_block ||
			    op_map_find(&copied, block->head.stream))
				continue;
			size_t end =
				copy_records(arena, &arena->shared->blocks[block->index], records);
			struct op_calls_piece piece = piece_of(arena, block, stream, end);

			piece.records = records + stream->written;
			if (check_memory(arena, op_map_put(&copied, piece.stream)) && piece.size)
				op_calls_write(copy, &piece);
		}
	}
}

uint32_t record_arena_end_process(struct record_arena *arena, uint32_t pid,
				  enum op_calls_ending how, int status)
{
	uint64_t now = op_now();

	record_arena_collect(arena);
	find_streams(arena);
	struct op_map_slot *slot = op_map_find(&arena->processes, pid);

	if (!slot)
		return 0;
	uint32_t id = (uint32_t)slot->number;

	op_calls_define_numbers(arena->writer, OP_DEFINE_ENDING, NULL, 0, id, how, (uint64_t)status,
				now);
	op_map_remove(&arena->processes, pid);
	op_map_each(each, &arena->streams) {
		struct stream *stream = each->pointer;

		stream->is_dead = !stream->is_foreign && stream->pid == pid;
	}
	take_from_dead(arena, false);
	return id;
}
