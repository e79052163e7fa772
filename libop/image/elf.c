// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/elf.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "libop/base/util.h"

enum {
	MAX_SEGMENTS = 256
};

static void release(struct op_elf *elf)
{
	elf_end(elf->handle);
	op_close(&elf->fd);
	free(elf->memory);
	*elf = (struct op_elf){ .fd = -1 };
}

static bool check(struct op_elf *elf)
{
	if (elf->handle && elf_kind(elf->handle) == ELF_K_ELF)
		return true;
	release(elf);
	return false;
}

bool op_elf_open(struct op_elf *elf, int fd)
{
	elf_version(EV_CURRENT);
	*elf = (struct op_elf){ fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL), fd, NULL };
	return check(elf);
}

bool op_elf_adopt(struct op_elf *elf, struct op_buf *contents)
{
	elf_version(EV_CURRENT);
	*elf = (struct op_elf){ elf_memory((char *)contents->data, contents->len), -1,
				contents->data };
	*contents = (struct op_buf){ 0 };
	return check(elf);
}

void op_elf_close(struct op_elf *elf)
{
	if (elf->handle)
		release(elf);
}

unsigned op_elf_machine(const struct op_elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf->handle, &header) ? header.e_machine : EM_NONE;
}

unsigned op_elf_pointer_size(const struct op_elf *elf)
{
	return gelf_getclass(elf->handle) == ELFCLASS32 ? 4 : 8;
}

bool op_elf_segment(const struct op_elf *elf, int index, GElf_Phdr *segment)
{
	return index < MAX_SEGMENTS && gelf_getphdr(elf->handle, index, segment);
}

static struct op_cursor bytes_at(const struct op_elf *elf, uint64_t offset, uint64_t size)
{
	size_t file_size = 0;
	const char *bytes = elf_rawfile(elf->handle, &file_size);
	struct op_cursor file = op_cursor_over(bytes, bytes ? file_size : 0);

	op_cursor_take(&file, offset);
	return op_cursor_part(&file, size);
}

struct op_cursor op_elf_loaded(const struct op_elf *elf, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; op_elf_segment(elf, i, &segment); i++) {
		uint64_t past = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && past < segment.p_filesz)
			return bytes_at(elf, segment.p_offset + past, segment.p_filesz - past);
	}
	return op_cursor_over("", 0);
}

struct op_cursor op_elf_contents(const struct op_elf *elf, const char *name, uint64_t *address)
{
	GElf_Shdr header;

	if (!gelf_getshdr(op_elf_named_section(elf, name), &header))
		return op_cursor_over("", 0);
	*address = header.sh_addr;
	return bytes_at(elf, header.sh_offset, header.sh_size);
}

bool op_elf_address(const struct op_elf *elf, uint64_t offset, uint64_t *address)
{
	GElf_Phdr segment;
	bool found = false;

	for (int i = 0; op_elf_segment(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || offset < segment.p_offset ||
		    offset - segment.p_offset >= segment.p_filesz)
			continue;
		*address = segment.p_vaddr + (offset - segment.p_offset);
		found = true;
		if (segment.p_flags & PF_X)
			break;
	}
	return found;
}

Elf_Scn *op_elf_section(const struct op_elf *elf, uint32_t type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return section;
	return NULL;
}

Elf_Scn *op_elf_named_section(const struct op_elf *elf, const char *name)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf->handle, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    strcmp(elf_strptr(elf->handle, names, header.sh_name) ?: "", name) == 0)
			return section;
	return NULL;
}

bool op_elf_has_code(const struct op_elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    header.sh_size)
			return header.sh_type != SHT_NOBITS;
	return true;
}

bool op_elf_has_lines(const struct op_elf *elf)
{
	return op_elf_named_section(elf, ".debug_line") ||
	       op_elf_named_section(elf, ".zdebug_line");
}

bool op_elf_build_id(const struct op_elf *elf, struct op_identity *identity)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf->handle, &id);

	identity->text[0] = '\0';
	return size > 0 && op_identity_from_build_id(identity, id, (size_t)size);
}
