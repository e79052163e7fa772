// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/module_link.h"

#include <elf.h>

#include "libop/base/text.h"
#include "libop/base/vec.h"
#include "libop/image/unpack.h"

#define GNU_COMPRESSED ".zdebug_"

enum {
	COMPRESSED_ZSTD = 2, /* older headers lack it */
	GNU_HEADER_SIZE = 12,
	MAX_ALIGNMENT = 1 << 21,
};

struct linker {
	struct op_buf *file;
	Elf64_Ehdr header;
	OP_VEC(Elf64_Shdr) sections; /* a copy, as the file grows */
	const Elf64_Shdr *symbols;
};

static void linker_free(struct linker *linker)
{
	op_vec_free(&linker->sections);
}

static bool within(uint64_t offset, uint64_t size, uint64_t whole)
{
	return offset <= whole && size <= whole - offset;
}

static uint8_t *bytes_of(const struct linker *linker, const Elf64_Shdr *section)
{
	return linker->file->data + section->sh_offset;
}

static struct op_cursor contents(const struct linker *linker, const Elf64_Shdr *section)
{
	return section->sh_type == SHT_NOBITS
		       ? op_cursor_over(NULL, 0)
		       : op_cursor_over(bytes_of(linker, section), section->sh_size);
}

static bool is_named(const struct linker *linker, const Elf64_Shdr *section, const char *prefix)
{
	struct op_cursor names = contents(linker, &linker->sections.at[linker->header.e_shstrndx]);

	op_cursor_take(&names, section->sh_name);
	const uint8_t *name = op_cursor_take(&names, strlen(prefix));

	return name && memcmp(name, prefix, strlen(prefix)) == 0;
}

static int read_headers(struct linker *linker)
{
	const struct op_buf *file = linker->file;
	Elf64_Ehdr *header = &linker->header;
	uint64_t stored = 0;

	if (file->len < sizeof(*header))
		return ENOEXEC;
	memcpy(header, file->data, sizeof(*header));
	size_t size = header->e_shnum * sizeof(Elf64_Shdr);

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_type != ET_REL ||
	    (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64) ||
	    header->e_shstrndx >= header->e_shnum || !within(header->e_shoff, size, file->len))
		return ENOEXEC;
	if (!op_vec_extend(&linker->sections, header->e_shnum))
		return ENOMEM;
	memcpy(linker->sections.at, file->data + header->e_shoff, size);
	op_vec_each(section, &linker->sections) {
		if (section->sh_type == SHT_NOBITS)
			continue;
		if (!within(section->sh_offset, section->sh_size, file->len))
			return ENOEXEC;
		stored += section->sh_size;
		if (section->sh_type == SHT_SYMTAB)
			linker->symbols = section;
	}
	/* Sections that share their bytes could make a small file take long. */
	return linker->symbols && stored <= file->len ? 0 : ENOEXEC;
}

/*
 * The kernel puts the code that stays first, in the file's order. The rest goes elsewhere and has
 * no samples, so it only needs addresses of its own. So does arm64's .plt, which follows the code.
 */
static int place_sections(struct linker *linker)
{
	uint64_t next = OP_MODULE_BASE;

	for (int code_first = 1; code_first >= 0; code_first--) {
		op_vec_each(section, &linker->sections) {
			uint64_t alignment = section->sh_addralign ?: 1;
			bool stays = (section->sh_flags & SHF_EXECINSTR) &&
				     !is_named(linker, section, ".init");

			if (!(section->sh_flags & SHF_ALLOC)) {
				section->sh_addr = 0;
			} else if (stays == code_first) {
				if (alignment > MAX_ALIGNMENT ||
				    section->sh_size > OP_MAX_MODULE_SIZE)
					return ENOEXEC;
				section->sh_addr = (next + alignment - 1) / alignment * alignment;
				next = section->sh_addr + section->sh_size;
			}
		}
		next += OP_MODULE_BASE;
	}
	return 0;
}

static void place_symbols(const struct linker *linker)
{
	uint8_t *at = bytes_of(linker, linker->symbols);
	Elf64_Sym symbol;

	for (size_t i = 0; i < linker->symbols->sh_size / sizeof(symbol); i++) {
		memcpy(&symbol, at, sizeof(symbol));
		if (symbol.st_shndx < OP_MIN(linker->sections.len, SHN_LORESERVE))
			symbol.st_value += linker->sections.at[symbol.st_shndx].sh_addr;
		at = mempcpy(at, &symbol, sizeof(symbol));
	}
}

/* Moves a compressed section's contents to the end of the file. */
static int decompress(struct linker *linker, Elf64_Shdr *section)
{
	static const uint8_t padding[16];
	struct op_cursor packed = contents(linker, section);
	bool gnu = !(section->sh_flags & SHF_COMPRESSED);
	uint32_t format = op_cursor_u32(&packed);
	op_auto_buf struct op_buf plain = { 0 };
	struct op_buf *file = linker->file;

	op_cursor_take(&packed, (gnu ? GNU_HEADER_SIZE : sizeof(Elf64_Chdr)) - sizeof(format));
	op_unpack_fn *unpack =
		!gnu && format == COMPRESSED_ZSTD ? op_unpack_zstd : op_unpack_deflate;
	int problem =
		unpack(packed, OP_MAX_MODULE_SIZE - OP_MIN(file->len, OP_MAX_MODULE_SIZE), &plain);

	if (problem)
		return problem;
	if (gnu) /* ".zdebug_line" becomes "..debug_line", and begins a byte later */
		bytes_of(linker,
			 &linker->sections.at[linker->header.e_shstrndx])[++section->sh_name] = '.';
	op_buf_put(file, padding, -file->len % sizeof(padding));
	section->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	section->sh_offset = file->len;
	section->sh_size = plain.len;
	section->sh_addralign = 1;
	op_buf_put(file, plain.data, plain.len);
	return file->failed ? ENOMEM : 0;
}

static int prepare_dwarf(struct linker *linker, bool wanted)
{
	op_vec_each(section, &linker->sections) {
		bool gnu = is_named(linker, section, GNU_COMPRESSED);

		if (section->sh_type != SHT_PROGBITS ||
		    !(gnu || is_named(linker, section, ".debug_")))
			continue;
		if (!wanted) {
			section->sh_type = SHT_NOBITS;
		} else if (gnu || (section->sh_flags & SHF_COMPRESSED)) {
			int problem = decompress(linker, section);

			if (problem)
				return problem;
		}
	}
	return 0;
}

/* The bytes that an absolute relocation fills. Lines and ranges have no other kind. */
static size_t absolute_size(unsigned machine, uint64_t type)
{
	if (machine == EM_X86_64)
		return type == R_X86_64_64			     ? 8
		       : type == R_X86_64_32 || type == R_X86_64_32S ? 4
								     : 0;
	return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
}

static int relocate(const struct linker *linker, Elf64_Shdr *relocations)
{
	if (relocations->sh_type != SHT_RELA || relocations->sh_info >= linker->sections.len)
		return 0;
	const Elf64_Shdr *target = &linker->sections.at[relocations->sh_info];
	struct op_cursor in = contents(linker, relocations);

	if (target->sh_type != SHT_PROGBITS || !is_named(linker, target, ".debug_"))
		return 0;
	while (in.left) {
		uint64_t offset = op_cursor_u64(&in), info = op_cursor_u64(&in);
		uint64_t value = op_cursor_u64(&in);
		size_t size = absolute_size(linker->header.e_machine, ELF64_R_TYPE(info));
		struct op_cursor symbol = contents(linker, linker->symbols);

		op_cursor_take(&symbol, ELF64_R_SYM(info) * sizeof(Elf64_Sym) +
						offsetof(Elf64_Sym, st_value));
		value += op_cursor_u64(&symbol);
		if (in.failed || symbol.failed || !within(offset, size, target->sh_size))
			return EBADMSG;
		memcpy(bytes_of(linker, target) + offset, &value, size);
	}
	relocations->sh_type = SHT_NULL;
	return 0;
}

int op_module_link(struct op_buf *file, bool wants_dwarf)
{
	OP_GUARD(linker_free) struct linker linker = { .file = file };
	int problem = read_headers(&linker) ?: place_sections(&linker) ?: prepare_dwarf(&linker, wants_dwarf);

	if (problem)
		return problem;
	place_symbols(&linker);
	op_vec_each(section, &linker.sections) {
		problem = relocate(&linker, section);
		if (problem)
			return problem;
	}
	memcpy(file->data + linker.header.e_shoff, linker.sections.at,
	       linker.sections.len * sizeof(Elf64_Shdr));
	return 0;
}
