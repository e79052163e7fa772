// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/archive/translator.h"

static uint32_t known(const struct pp_translator *translator, enum op_kind kind, uint32_t id)
{
	return op_id_map_get(&translator->ids, kind, id);
}

/* The definition's references must have been translated. */
static uint32_t add(struct pp_translator *translator, enum op_kind kind, uint32_t id,
		    const void *definition)
{
	__auto_type ids = &translator->ids.ids[kind];
	uint32_t added = op_catalog_add(translator->to, kind, definition);

	if (!added || (id >= ids->len && !op_vec_extend(ids, id + 1 - ids->len))) {
		translator->failed = true;
		return 0;
	}
	return ids->at[id] = added;
}

/* For a kind without references. */
static uint32_t carry(struct pp_translator *translator, enum op_kind kind, uint32_t id)
{
	if (!id || known(translator, kind, id))
		return known(translator, kind, id);
	return add(translator, kind, id, op_catalog_get(translator->from, kind, id));
}

static uint32_t carry_process(struct pp_translator *translator, uint32_t id)
{
	if (known(translator, OP_PROCESS, id))
		return known(translator, OP_PROCESS, id);
	struct op_process process = *op_catalog_process(translator->from, id);

	process.program = carry(translator, OP_IMAGE, process.program);
	return add(translator, OP_PROCESS, id, &process);
}

static uint32_t carry_thread(struct pp_translator *translator, uint32_t id)
{
	if (known(translator, OP_THREAD, id))
		return known(translator, OP_THREAD, id);
	struct op_thread thread = *op_catalog_thread(translator->from, id);

	thread.process = carry_process(translator, thread.process);
	return add(translator, OP_THREAD, id, &thread);
}

static uint32_t carry_stack(struct pp_translator *translator, uint32_t id)
{
	for (uint32_t at = id; at && !known(translator, OP_STACK, at) && !translator->failed;
	     at = op_catalog_stack(translator->from, at)->parent)
		translator->failed = op_vec_push(&translator->path, at);
	while (translator->path.len) {
		uint32_t at = translator->path.at[--translator->path.len];
		struct op_stack node = *op_catalog_stack(translator->from, at);

		node.parent = known(translator, OP_STACK, node.parent);
		node.image = carry(translator, OP_IMAGE, node.image);
		add(translator, OP_STACK, at, &node);
	}
	return known(translator, OP_STACK, id);
}

void pp_translate_events(struct pp_translator *translator)
{
	for (uint32_t id = 1; id <= op_catalog_count(translator->from, OP_EVENT); id++)
		carry(translator, OP_EVENT, id);
}

struct op_place pp_translate_place(struct pp_translator *translator, struct op_place place)
{
	place.event = carry(translator, OP_EVENT, place.event);
	place.image = carry(translator, OP_IMAGE, place.image);
	place.thread = carry_thread(translator, place.thread);
	place.stack = carry_stack(translator, place.stack);
	return place;
}

void pp_translate_code(struct pp_translator *translator)
{
	for (uint32_t id = 1; id <= op_catalog_count(translator->from, OP_JIT_CODE); id++) {
		struct op_jit_code code = *op_catalog_jit_code(translator->from, id);

		code.process = carry_process(translator, code.process);
		add(translator, OP_JIT_CODE, id, &code);
	}
}

void pp_translate_names(struct pp_translator *translator)
{
	const struct op_catalog *from = translator->from;

	for (uint32_t id = 1; id <= op_catalog_count(from, OP_NOTE); id++)
		carry(translator, OP_NOTE, id);
	for (uint32_t id = 1; id <= op_catalog_count(from, OP_SYMBOL); id++) {
		struct op_symbol symbol = *op_catalog_symbol(from, id);

		symbol.image = known(translator, OP_IMAGE, symbol.image);
		if (symbol.image)
			add(translator, OP_SYMBOL, id, &symbol);
	}
	for (uint32_t id = 1; id <= op_catalog_count(from, OP_JIT_CODE); id++) {
		struct op_jit_code code = *op_catalog_jit_code(from, id);

		code.process = known(translator, OP_PROCESS, code.process);
		if (code.process)
			add(translator, OP_JIT_CODE, id, &code);
	}
}

void pp_translator_free(struct pp_translator *translator)
{
	for (enum op_kind kind = 0; kind < OP_KINDS; kind++)
		op_vec_free(&translator->ids.ids[kind]);
	op_vec_free(&translator->path);
	*translator = (struct pp_translator){ 0 };
}
