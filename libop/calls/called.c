// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls/called.h"

#include "libop/image/demangle.h"

void op_put_printable(struct op_buf *out, const char *text, size_t size)
{
	while (size) {
		size_t good = 0, length;

		while (good < size && (length = op_printable_length(text + good, size - good)))
			good += length;
		op_buf_put(out, text, good);
		if (good < size)
			op_buf_printf(out, "\\x%02x", (uint8_t)text[good++]);
		text += good;
		size -= good;
	}
}

const char *op_called_name(struct op_called_set *set, struct op_calls_symbol *symbol)
{
	if (set->style == OP_NAMES_MANGLED || symbol->flags & OP_CALLS_IS_SCHEDULING)
		return symbol->name;
	if (!symbol->shown)
		symbol->shown =
			set->style == OP_NAMES_FULL
				? op_demangle(&set->demangled, symbol->name, OP_DEMANGLE_NORMAL)
				: op_short_name(&set->demangled, symbol->name);
	return symbol->shown;
}

static struct op_called *function_of(struct op_called_set *set,
				     const struct op_calls_symbol *symbol, uint32_t name_id)
{
	uint64_t key = (uint64_t)name_id << 1 | !!(symbol->flags & OP_CALLS_IS_LIBRARY_CALL);
	const struct op_pool_entry *name = op_pool_get(&set->names, name_id);
	struct op_map_slot *slot = op_map_put(&set->by_name, key);

	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;
	struct op_called *function = malloc(sizeof(*function));

	if (!function || op_vec_push(&set->all, function)) {
		free(function);
		return NULL;
	}
	*function = (struct op_called){
		.sums = { .each_total.min = UINT64_MAX, .each_self.min = UINT64_MAX },
		.hash = name->hash + (uint32_t)(key & 1),
		.name_id = name_id,
		.flags = symbol->flags,
		.name_size = name->size,
		.name = name->bytes,
		.symbol = symbol,
		.twin = op_map_pointer(&set->by_name, key ^ 1),
	};
	if (function->twin)
		function->twin->twin = function;
	return slot->pointer = function;
}

static int match(struct op_called_set *set, struct op_calls_symbol *symbol, const char *shown)
{
	struct op_call_filter *filter = set->filter;

	if (!filter->only.len && !filter->never.len)
		return 0;
	const char *brief = set->style == OP_NAMES_SIMPLE
				    ? shown
				    : op_short_name(&set->demangled, symbol->name);

	if (!brief)
		return -1;
	symbol->is_only = op_patterns_match(&filter->only, symbol->name, brief);
	symbol->is_never = op_patterns_match(&filter->never, symbol->name, brief);
	if (set->style == OP_NAMES_FULL) {
		symbol->is_only |= op_patterns_match(&filter->only, shown, brief);
		symbol->is_never |= op_patterns_match(&filter->never, shown, brief);
	}
	return 0;
}

int op_called_resolve(struct op_called_set *set, struct op_calls_symbol *symbol)
{
	const char *name = op_called_name(set, symbol);

	if (!name || match(set, symbol, name))
		return -1;
	name = *name ? name : "<unnamed>";
	set->escaped.len = 0;
	op_put_printable(&set->escaped, name, strlen(name));
	uint32_t id = set->escaped.failed
			      ? 0
			      : op_pool_add(&set->names, set->escaped.data, set->escaped.len);

	symbol->function = id ? function_of(set, symbol, id) : NULL;
	return symbol->function ? 0 : -1;
}

void op_called_free(struct op_called_set *set)
{
	op_vec_each(function, &set->all)
		free(*function);
	op_vec_free(&set->all);
	op_map_free(&set->by_name);
	op_pool_free(&set->names);
	op_pool_free(&set->demangled);
	op_buf_free(&set->escaped);
}
