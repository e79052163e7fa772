// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/tables.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "libop/base/random.h"

/* A table that was used this lately is not evicted, lest two take turns at being compiled. */
#define IN_USE_TIME (3 * OP_SECOND)

enum {
	MAX_TABLES = 4096
};

struct entry {
	uint64_t key;
	struct op_table table;
	size_t wanted; /* cells, if there was no room */
};

struct entries {
	struct entry **at;
	size_t len, cap;
};

static void entries_free(struct entries *entries)
{
	op_vec_free(entries);
}

uint64_t op_table_key(int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return 0;
	const uint64_t parts[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				   op_nanoseconds(status.st_ctim) };
	uint64_t key = op_hash_seed();

	for (size_t i = 0; i < OP_COUNT(parts); i++)
		key = op_mix(key ^ parts[i]);
	return key;
}

static bool is_in_use(const struct entry *entry, uint64_t time)
{
	return entry->table.used + IN_USE_TIME > time;
}

const struct op_table *op_tables_find(struct op_tables *tables, uint64_t key, uint64_t time)
{
	struct entry *entry = op_map_pointer(&tables->by_key, key);

	if (!entry)
		return NULL;
	if (entry->table.cells)
		entry->table.used = time;
	else if (entry->wanted <= tables->memory.capacity && !is_in_use(entry, time))
		return NULL;
	return &entry->table;
}

static int compare_uses(const void *left, const void *right)
{
	return OP_COMPARE((*(struct entry *const *)left)->table.used,
			  (*(struct entry *const *)right)->table.used);
}

static int compare_places(const void *left, const void *right)
{
	return OP_COMPARE((*(struct entry *const *)left)->table.first,
			  (*(struct entry *const *)right)->table.first);
}

static void close_up(struct op_tables *tables, struct entries *entries)
{
	union op_cell *cells = tables->memory.cells;

	for (size_t i = 0; tables->memory.spaces && i < OP_BPF_SPACES; i++)
		__atomic_store_n(&tables->memory.spaces[i].serial, 0, __ATOMIC_SEQ_CST);
	op_vec_sort(entries, compare_places);
	tables->filled = 0;
	op_vec_each(entry, entries) {
		struct op_table *table = &(*entry)->table;

		memmove(cells + tables->filled, cells + table->first,
			table->cells * sizeof(*cells));
		table->first = (uint32_t)tables->filled;
		tables->filled += table->cells;
	}
}

/* Every process must hand its stack over again after this, so it frees a quarter more. */
static int evict(struct op_tables *tables, size_t wanted, uint64_t time)
{
	OP_GUARD(entries_free) struct entries entries = { 0 };
	size_t capacity = tables->memory.capacity, filled = tables->filled, evicted = 0;

	op_map_each(slot, &tables->by_key)
		if (op_vec_push(&entries, slot->pointer))
			return -1;
	op_vec_sort(&entries, compare_uses);
	for (; evicted < entries.len; evicted++) {
		struct entry *entry = entries.at[evicted];

		if (entries.len - evicted <= MAX_TABLES * 3 / 4 &&
		    (filled + wanted <= capacity * 3 / 4 || is_in_use(entry, time)))
			break;
		filled -= entry->table.cells;
		op_map_remove(&tables->by_key, entry->key);
		free(entry);
	}
	if (filled == tables->filled)
		return 0;
	entries.len -= evicted;
	memmove(entries.at, entries.at + evicted, entries.len * sizeof(struct entry *));
	close_up(tables, &entries);
	return 0;
}

static int take_memory(struct op_tables *tables)
{
	if (tables->memory.cells)
		return 0;
	void *cells =
		mmap(NULL, tables->memory.capacity * sizeof(union op_cell), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	tables->owns_cells = cells != MAP_FAILED;
	tables->memory.cells = tables->owns_cells ? cells : NULL;
	return tables->owns_cells ? 0 : -1;
}

/* A table is compiled in the free cells, since a large one would take megabytes beside them. */
struct loading {
	struct op_draft draft;
	struct op_tables *tables;
	uint64_t time;
	bool crowded; /* then the room to spare is reckoned again from the table's true size */
};

static void loading_free(struct loading *loading)
{
	op_draft_free(&loading->draft);
}

/* Makes room for so many cells if it can, and moves the draft to the start of the free ones. */
static void make_room(struct loading *loading, size_t wanted)
{
	struct op_tables *tables = loading->tables;
	struct op_draft *draft = &loading->draft;

	loading->crowded |= tables->filled + wanted > tables->memory.capacity;
	if ((loading->crowded || tables->by_key.len >= MAX_TABLES) &&
	    evict(tables, wanted, loading->time))
		draft->failure = ENOMEM;
	struct op_row *rows = (struct op_row *)(tables->memory.cells + tables->filled);

	if (draft->rows.len && rows != draft->rows.at)
		memmove(rows, draft->rows.at, draft->rows.len * sizeof(*rows));
	draft->rows.at = rows;
	draft->rows.cap = tables->memory.capacity - tables->filled;
}

static void enlarge(struct op_draft *draft)
{
	make_room((struct loading *)draft, draft->rows.len + 1);
}

/* The cells that the table needs; if it is unfinished, at the least. */
static size_t compile(struct loading *loading, uint64_t key, int fd)
{
	const struct op_tables *tables = loading->tables;
	const struct entry *refused = op_map_pointer(&tables->by_key, key);
	size_t capacity = tables->memory.capacity, wanted = refused ? refused->wanted : 0;
	struct op_draft *draft = &loading->draft;

	make_room(loading, OP_MIN(wanted, capacity));
	if (wanted > draft->rows.cap)
		return wanted;
	if (!draft->failure && !op_draft_compile(draft, fd, capacity, tables->meanwhile))
		make_room(loading, op_draft_cells(draft));
	else if (draft->rows.len < draft->rows.cap) /* it was not for want of room */
		return SIZE_MAX;
	return op_draft_cells(draft) + (draft->failure != 0);
}

const struct op_table *op_tables_load(struct op_tables *tables, uint64_t key, int fd, uint64_t time)
{
	OP_GUARD(loading_free)
	struct loading loading = { { .enlarge = enlarge }, tables, .time = time };
	const struct op_draft *draft = &loading.draft;

	if (take_memory(tables))
		return NULL;
	size_t capacity = tables->memory.capacity, wanted = compile(&loading, key, fd);

	if (draft->failure == ENOMEM)
		return NULL;
	struct entry *entry = malloc(sizeof(*entry));
	struct op_map_slot *slot = entry ? op_map_put(&tables->by_key, key) : NULL;

	if (!slot) {
		free(entry);
		return NULL;
	}
	free(slot->pointer);
	slot->pointer = entry;
	*entry = (struct entry){ key, { .used = time }, wanted };
	if (wanted <= capacity - tables->filled) {
		entry->table = (struct op_table){ (uint32_t)tables->filled, (uint32_t)wanted,
						  (uint32_t)draft->rows.len, time };
		op_draft_write(draft, tables->memory.cells + tables->filled);
		tables->filled += wanted;
	}
	return &entry->table;
}

void op_tables_free(struct op_tables *tables)
{
	op_map_each(slot, &tables->by_key)
		free(slot->pointer);
	op_map_free(&tables->by_key);
	if (tables->owns_cells)
		munmap(tables->memory.cells, tables->memory.capacity * sizeof(union op_cell));
}
