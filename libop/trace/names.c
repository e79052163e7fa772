// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/names.h"

#include <inttypes.h>

enum {
	MAX_TASK_NAME = 255,
	SHORTEST_SYMBOL_LINE = sizeof("0 t f"),
};

int op_trace_names_set_symbols(struct op_trace_names *names, struct op_cursor text)
{
	if (!text.left)
		return 0;
	names->symbol_text = strndup((const char *)text.at, text.left);
	/* Only the part that is filled takes memory. One more entry ends the last symbol. */
	names->symbols = calloc(text.left / SHORTEST_SYMBOL_LINE + 2, sizeof(*names->symbols));
	return names->symbol_text && names->symbols ? 0 : -1;
}

static int by_address(const void *left, const void *right)
{
	const struct op_trace_symbol *a = left, *b = right;

	return OP_COMPARE(a->address, b->address) ?: OP_COMPARE(b->name, a->name);
}

static void index_symbols(struct op_trace_names *names)
{
	char *rest = names->symbol_text;

	for (char *line; (line = strsep(&rest, "\n"));) {
		char *end;
		uint64_t address = strtoull(line, &end, 16);

		if (end == line || end[0] != ' ' || !end[1] || end[2] != ' ' || !end[3])
			continue;
		char *name = end + 3;

		name[strcspn(name, "\t")] = '\0'; /* a module follows */
		/* Neither absolute values nor Arm's marks of code and data are functions. */
		if (end[1] != 'A' && end[1] != 'a' && *name != '$')
			names->symbols[names->symbol_count++] =
				(struct op_trace_symbol){ address, name };
	}
	qsort(names->symbols, names->symbol_count, sizeof(*names->symbols), by_address);
	names->indexed = true;
}

static int place_address(const void *key, const void *item)
{
	const struct op_trace_symbol *symbol = item;
	uint64_t address = *(const uint64_t *)key;

	if (address > symbol[0].address && address < symbol[1].address)
		return 0;
	return OP_COMPARE(address, symbol->address);
}

/* Among aliases, this order and this search arrive at the one that trace-cmd prints. */
const struct op_trace_symbol *op_trace_symbol(struct op_trace_names *names, uint64_t address)
{
	/* Where the kernel hides its addresses, every symbol is at 0. */
	if (!names->symbols || !address)
		return NULL;
	if (!names->indexed)
		index_symbols(names);
	return bsearch(&address, names->symbols, names->symbol_count, sizeof(*names->symbols),
		       place_address);
}

const char *op_trace_function_name(struct op_trace_names *names, uint64_t address,
				   struct op_trace_hex *room)
{
	const struct op_trace_symbol *symbol = op_trace_symbol(names, address);

	if (symbol)
		return symbol->name;
	snprintf(room->digits, sizeof(room->digits), "%" PRIx64, address);
	return room->digits;
}

int op_trace_names_add_task(struct op_trace_names *names, uint32_t task, struct op_cursor name)
{
	if (!name.left || op_map_find(&names->tasks, task))
		return 0;
	uint32_t id = op_pool_add(&names->texts, name.at, OP_MIN(name.left, MAX_TASK_NAME));
	struct op_map_slot *slot = id ? op_map_put(&names->tasks, task) : NULL;

	if (slot)
		slot->number = id;
	return slot ? 0 : -1;
}

int op_trace_names_add_tasks(struct op_trace_names *names, const char *text)
{
	for (text += strspn(text, "\n"); *text; text += strspn(text, "\n")) {
		const char *end = strchrnul(text, '\n');
		const char *name = text + strspn(text, "0123456789");

		if (name > text && *name++ == ' ' &&
		    op_trace_names_add_task(names, (uint32_t)strtoul(text, NULL, 10),
					    op_cursor_over(name, (size_t)(end - name))))
			return -1;
		text = end;
	}
	return 0;
}

const char *op_trace_task_name(const struct op_trace_names *names, uint32_t task)
{
	if (!task)
		return "<idle>";
	const struct op_map_slot *slot = op_map_find(&names->tasks, task);

	return slot ? op_pool_get(&names->texts, (uint32_t)slot->number)->bytes : "<...>";
}

void op_trace_names_free(struct op_trace_names *names)
{
	free(names->symbol_text);
	free(names->symbols);
	op_map_free(&names->tasks);
	op_pool_free(&names->texts);
	*names = (struct op_trace_names){ 0 };
}
