// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/layout.h"

#include <zlib.h>

#include "libop/base/file.h"
#include "libop/image/headers.h"

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#else
#define MACHINE EM_X86_64
#endif

enum {
	MAX_SECTIONS = 1024,
	MAX_NAMES_SIZE = 64 << 10
};

static void take_section(struct op_layout *layout, const char *name, const Elf64_Shdr *section)
{
	static const struct {
		const char *name;
		enum op_stub_kind kind;
	} stubs[] = { { ".plt", OP_STUBS_LAZY },      { ".plt.got", OP_STUBS_JUMPS },
		      { ".plt.sec", OP_STUBS_JUMPS }, { ".iplt", OP_STUBS_JUMPS },
		      { ".init", OP_STUBS_INIT },     { ".fini", OP_STUBS_INIT } };
	struct op_extent extent = { section->sh_addr, section->sh_offset, section->sh_size };

	if (section->sh_type == SHT_NOBITS)
		return;
	if (strcmp(name, ".eh_frame") == 0)
		layout->eh_frame = extent;
	if (strcmp(name, ".debug_frame") == 0) {
		layout->debug_frame = extent;
		layout->debug_frame_is_packed = section->sh_flags & SHF_COMPRESSED;
	}
	layout->is_go |= strcmp(name, ".go.buildinfo") == 0;
	for (size_t i = 0; i < OP_COUNT(stubs); i++)
		if (strcmp(name, stubs[i].name) == 0 && layout->stub_count < OP_MAX_STUB_SECTIONS)
			layout->stubs[layout->stub_count++] =
				(struct op_stubs){ extent, stubs[i].kind };
}

static void read_sections(struct op_layout *layout, const Elf64_Ehdr *elf)
{
	if (elf->e_shnum > MAX_SECTIONS || elf->e_shstrndx >= elf->e_shnum)
		return;
	op_auto_free Elf64_Shdr *sections = malloc(elf->e_shnum * sizeof(*sections));

	if (!sections ||
	    op_read_at(layout->fd, sections, elf->e_shnum * sizeof(*sections), elf->e_shoff))
		return;
	const Elf64_Shdr *table = &sections[elf->e_shstrndx];
	size_t size = OP_MIN(table->sh_size, (size_t)MAX_NAMES_SIZE);
	op_auto_free char *names = calloc(1, size + 1);

	if (!names || op_read_at(layout->fd, names, size, table->sh_offset))
		return;
	for (size_t i = 0; i < elf->e_shnum; i++)
		if (sections[i].sh_name < size)
			take_section(layout, names + sections[i].sh_name, &sections[i]);
}

/* Without sections, .eh_frame is known only by its start. A zero length ends it. */
static void follow_header(struct op_layout *layout, const Elf64_Phdr *header)
{
	uint8_t bytes[12];
	struct op_eh_section index = { bytes, sizeof(bytes), header->p_vaddr, .pointer_size = 8 };
	struct op_headers headers;
	Elf64_Phdr load;
	uint64_t address;

	if (op_read_at(layout->fd, bytes, sizeof(bytes), header->p_offset) ||
	    !op_eh_frame_address(&index, &address) || !op_headers_open(&headers, layout->fd))
		return;
	while (op_headers_next(&headers, &load)) {
		uint64_t within = address - load.p_vaddr;

		if (load.p_type == PT_LOAD && within < load.p_filesz)
			layout->eh_frame = (struct op_extent){ address, load.p_offset + within,
							       OP_MIN(load.p_filesz - within,
								      (uint64_t)OP_MAX_CFI_SIZE) };
	}
}

bool op_layout_read(struct op_layout *layout, int fd)
{
	Elf64_Phdr header, index = { 0 };
	struct op_headers headers;
	Elf64_Ehdr elf;

	*layout = (struct op_layout){ .fd = fd };
	if (!op_headers_open(&headers, fd) || !headers.wide ||
	    op_read_at(fd, &elf, sizeof(elf), 0) || elf.e_machine != MACHINE)
		return false;
	layout->entry = elf.e_entry;
	while (op_headers_next(&headers, &header)) {
		if (header.p_type == PT_GNU_EH_FRAME)
			index = header;
		/* Rows have 32 bits for an offset. */
		if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
		    op_add_saturated(header.p_offset, header.p_filesz) < UINT32_MAX &&
		    layout->code_count < OP_MAX_CODE_SEGMENTS)
			layout->code[layout->code_count++] =
				(struct op_extent){ header.p_vaddr, header.p_offset,
						    header.p_filesz };
	}
	read_sections(layout, &elf);
	if (!layout->eh_frame.size && index.p_type)
		follow_header(layout, &index);
	return true;
}

/* A section that cannot be unpacked is left empty. */
static int unpack(struct op_eh_section *section)
{
	op_auto_free uint8_t *packed = (uint8_t *)section->bytes;
	struct op_cursor in = op_cursor_over(packed, section->size);
	uint32_t method = (uint32_t)op_cursor_u64(&in);
	uLongf size = op_cursor_u64(&in);

	op_cursor_u64(&in); /* its alignment */
	section->bytes = NULL;
	section->size = 0;
	if (in.failed || method != ELFCOMPRESS_ZLIB || !size)
		return 0;
	if (size > OP_MAX_CFI_SIZE)
		return E2BIG;
	uint8_t *bytes = malloc(size);

	section->bytes = bytes;
	if (bytes && uncompress(bytes, &size, in.at, in.left) == Z_OK)
		section->size = size;
	return bytes ? 0 : ENOMEM;
}

int op_layout_read_cfi(const struct op_layout *layout, bool debug, struct op_eh_section *section)
{
	const struct op_extent *extent = debug ? &layout->debug_frame : &layout->eh_frame;

	*section = (struct op_eh_section){ .address = extent->address, 8, debug };
	if (!extent->size || extent->size > OP_MAX_CFI_SIZE)
		return extent->size ? E2BIG : 0;
	uint8_t *bytes = malloc(extent->size);

	section->bytes = bytes;
	if (!bytes || op_read_at(layout->fd, bytes, extent->size, extent->offset))
		return bytes ? 0 : ENOMEM;
	section->size = extent->size;
	return debug && layout->debug_frame_is_packed ? unpack(section) : 0;
}

const struct op_extent *op_layout_code(const struct op_layout *layout, uint64_t address)
{
	for (size_t i = 0; i < layout->code_count; i++)
		if (address - layout->code[i].address < layout->code[i].size)
			return &layout->code[i];
	return NULL;
}
