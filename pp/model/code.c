// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/code.h"

#include <string.h>

#include "libop/image/debug_file.h"
#include "libop/image/module.h"
#include "libop/image/names.h"
#include "libop/image/vdso.h"

static bool is_vmlinux(const struct op_image *image)
{
	return image->kind == OP_IMAGE_KERNEL && strcmp(image->path, OP_KALLSYMS_PATH) != 0 &&
	       strcmp(image->path, OP_NO_VMLINUX_PATH) != 0;
}

static int read_names(struct pp_code *code)
{
	if (op_names_read(&code->names, &code->binary))
		return -1;
	return code->image->kind == OP_IMAGE_VDSO
		       ? op_vdso_name_bodies(&code->names, &code->binary.file)
		       : 0;
}

/* A recorded name that begins within one of the file's functions shows another layout. */
static bool is_laid_out_as_recorded(const struct pp_code *code, const struct op_symtab *recorded)
{
	op_vec_each(symbol, &recorded->functions) {
		uint64_t start = code->text_start + symbol->start;
		const struct op_function *function = op_symtab_find(&code->names, start);

		if (function && function->name && function->start != start)
			return false;
	}
	return true;
}

static int open_module(struct pp_code *code, const struct op_search *search,
		       const struct op_symtab *recorded)
{
	code->text_start = OP_MODULE_BASE;
	code->state = op_module_file_open(&code->binary, search, code->image->path,
					  code->image->identity);
	if (code->state != OP_BINARY_FOUND)
		return 0;
	if (op_symtab_add_elf(&code->names, op_binary_symbols(&code->binary)))
		return -1;
	op_symtab_finish(&code->names);
	if (!is_laid_out_as_recorded(code, recorded)) {
		pp_code_close(code);
		code->state = OP_BINARY_MISPLACED;
	}
	return 0;
}

/* OProfile counts from the start of the section, which can lie before _stext. */
static bool find_text_start(struct pp_code *code)
{
	if (op_identity_is_mtime(code->image->identity, NULL))
		return op_elf_contents(&code->binary.file, ".text", &code->text_start).left;
	return op_elf_symbol_value(op_binary_symbols(&code->binary), "_stext", &code->text_start);
}

int pp_code_open(struct pp_code *code, const struct op_search *search,
		 const struct pp_image *sampled)
{
	const struct op_image *image = sampled->stored;
	struct op_binary *binary = &code->binary;
	bool vmlinux = is_vmlinux(image);

	code->image = image;
	if (image->kind == OP_IMAGE_MODULE && *image->identity)
		return open_module(code, search, &sampled->recorded_names);
	if (image->kind != OP_IMAGE_FILE && !vmlinux &&
	    !(image->kind == OP_IMAGE_VDSO && *image->identity))
		return 0;
	/* The user named the vmlinux file, so it is trusted if it cannot be checked. */
	code->state = op_binary_open(binary, search, image->path,
				     vmlinux && !*image->identity ? NULL : image->identity);
	if (code->state != OP_BINARY_FOUND)
		return 0;
	if (vmlinux && !find_text_start(code)) {
		op_binary_close(binary);
		return 0;
	}
	return read_names(code);
}

int pp_code_open_for(struct pp_code *code, const struct op_search *search,
		     const struct op_image *image, const char *const *names)
{
	code->image = image;
	code->state = op_binary_open(&code->binary, search, image->path, image->identity);
	if (code->state != OP_BINARY_FOUND)
		return 0;
	const struct op_elf *symbols = op_binary_symbols(&code->binary);

	if (!op_elf_section(symbols, SHT_SYMTAB))
		return read_names(code);
	if (op_symtab_add_chosen(&code->names, symbols, names))
		return -1;
	op_symtab_finish(&code->names);
	return 0;
}

int pp_code_fetch_names(struct pp_code *code, const struct op_search *search)
{
	/* A search for lines has asked already. */
	if (!search->names_only || !op_debug_file_fetch(&code->binary, search))
		return 0;
	op_symtab_free(&code->names);
	return read_names(code);
}

void pp_code_close(struct pp_code *code)
{
	op_symtab_free(&code->names);
	op_binary_close(&code->binary);
}

bool pp_code_address(const struct pp_code *code, uint64_t offset, uint64_t *address)
{
	if (!pp_code_is_open(code))
		return false;
	if (!op_image_in_kernel(code->image))
		return op_elf_address(&code->binary.file, offset, address);
	*address = code->text_start + offset;
	return true;
}
