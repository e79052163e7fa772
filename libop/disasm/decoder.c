// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/disasm/decoder.h"

#include "config.h"
#include "libop/base/util.h"

#ifdef HAVE_LIBOPCODES

#include <dis-asm.h>
#include <stdarg.h>

struct architecture {
	unsigned machine, class;
	const char *name, *format;
	enum bfd_architecture arch;
	unsigned long mach;
};

static const struct architecture architectures[] = {
	{ EM_X86_64, ELFCLASS64, "x86-64", "elf64-x86-64", bfd_arch_i386, bfd_mach_x86_64 },
	{ EM_X86_64, ELFCLASS32, "x32", "elf32-x86-64", bfd_arch_i386, bfd_mach_x64_32 },
	{ EM_386, ELFCLASS32, "i386", "elf32-i386", bfd_arch_i386, bfd_mach_i386_i386 },
	{ EM_AARCH64, ELFCLASS64, "arm64", "elf64-littleaarch64", bfd_arch_aarch64,
	  bfd_mach_aarch64 },
};

struct op_decoder {
	const struct architecture *architecture;
	disassembler_ftype decode;
	struct disassemble_info info;

	char text[256];
	size_t length;
	struct op_decoded *decoded;
};

static int append(struct op_decoder *decoder, const char *format, va_list arguments)
{
	size_t room = sizeof(decoder->text) - decoder->length;
	int length = vsnprintf(decoder->text + decoder->length, room, format, arguments);

	if (length > 0)
		decoder->length += OP_MIN((size_t)length, room - 1);
	return length;
}

OP_PRINTF(2, 3) static int take_text(void *decoder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = append(decoder, format, arguments);

	va_end(arguments);
	return length;
}

#ifdef HAVE_STYLED_DISASSEMBLY
OP_PRINTF(3, 4)
static int take_styled_text(void *decoder, enum disassembler_style style, const char *format, ...)
{
	va_list arguments;

	(void)style;
	va_start(arguments, format);
	int length = append(decoder, format, arguments);

	va_end(arguments);
	return length;
}
#endif

static void take_address(bfd_vma address, struct disassemble_info *info)
{
	struct op_decoder *decoder = info->stream;

	decoder->decoded->reference = OP_REFERS_TO_DATA;
	decoder->decoded->target =
		decoder->architecture->class == ELFCLASS32 ? (uint32_t)address : address;
	decoder->decoded->target_at = decoder->length;
}

static const struct architecture *architecture_of(const GElf_Ehdr *header)
{
	for (size_t i = 0; i < OP_COUNT(architectures); i++)
		if (architectures[i].machine == header->e_machine &&
		    architectures[i].class == header->e_ident[EI_CLASS])
			return &architectures[i];
	return NULL;
}

static void configure(struct op_decoder *decoder, const char *options)
{
	struct disassemble_info *info = &decoder->info;

#ifdef HAVE_STYLED_DISASSEMBLY
	init_disassemble_info(info, decoder, take_text, take_styled_text);
#else
	init_disassemble_info(info, decoder, take_text);
#endif
	info->arch = decoder->architecture->arch;
	info->mach = decoder->architecture->mach;
	info->endian = info->endian_code = BFD_ENDIAN_LITTLE;
	info->print_address_func = take_address;
	info->disassembler_options = options;
	disassemble_init_for_target(info);
}

int op_decoder_open(struct op_decoder **decoder, const struct op_elf *elf, const char *options,
		    struct op_error *error)
{
	GElf_Ehdr header = { 0 };
	const struct architecture *architecture =
		gelf_getehdr(elf->handle, &header) ? architecture_of(&header) : NULL;

	if (!architecture)
		return op_fail(error, ENOTSUP,
			       "its code is for ELF machine %u, and only x86 and arm64 code can be "
			       "disassembled",
			       header.e_machine);
	disassembler_ftype decode =
		disassembler(architecture->arch, false, architecture->mach, NULL);

	if (!decode)
		return op_fail(error, ENOTSUP,
			       "its code is for %s, which this build's libopcodes does not know. "
			       "Annotate it on an %s machine",
			       architecture->name, architecture->name);
	*decoder = calloc(1, sizeof(**decoder));
	if (!*decoder)
		return op_fail_memory(error);
	(*decoder)->architecture = architecture;
	(*decoder)->decode = decode;
	configure(*decoder, options);
	return 0;
}

void op_decoder_close(struct op_decoder *decoder)
{
	if (decoder)
		disassemble_free_target(&decoder->info);
	free(decoder);
}

const char *op_decoder_format(const struct op_decoder *decoder)
{
	return decoder->architecture->format;
}

/* libopcodes does not classify arm64's instructions. */
static enum op_reference arm64_reference(const uint8_t *bytes)
{
	uint8_t top = bytes[3];

	if ((top & 0xfc) == 0x94) /* bl */
		return OP_CALLS;
	/* b; b.cond; cbz, cbnz, tbz and tbnz */
	if ((top & 0xfc) == 0x14 || top == 0x54 || (top & 0x7c) == 0x34)
		return OP_JUMPS;
	return OP_REFERS_TO_DATA;
}

/* An operand that is relative to the instruction pointer has its address in a comment. */
static enum op_reference x86_reference(const char *text)
{
	if (strchr(text, '#'))
		return OP_REFERS_TO_DATA;
	return strstr(text, "call") ? OP_CALLS : OP_JUMPS;
}

void op_decode(struct op_decoder *decoder, uint64_t address, const uint8_t *bytes, size_t size,
	       struct op_decoded *decoded)
{
	struct disassemble_info *info = &decoder->info;

	*decoded = (struct op_decoded){ .text = decoder->text };
	decoder->decoded = decoded;
	decoder->text[decoder->length = 0] = '\0';
	info->buffer = (bfd_byte *)bytes;
	info->buffer_vma = address;
	info->buffer_length = size;
	int taken = decoder->decode(address, info);

	if (taken <= 0 || (size_t)taken > size) {
		snprintf(decoder->text, sizeof(decoder->text), ".byte 0x%x", bytes[0]);
		*decoded = (struct op_decoded){ .size = 1, .text = decoder->text };
		return;
	}
	decoded->size = (size_t)taken;
	if (decoded->reference)
		decoded->reference = info->arch == bfd_arch_aarch64 ? arm64_reference(bytes)
								    : x86_reference(decoder->text);
}

#else

int op_decoder_open(struct op_decoder **decoder, const struct op_elf *elf, const char *options,
		    struct op_error *error)
{
	(void)decoder, (void)elf, (void)options;
	return op_fail(error, ENOSYS,
		       "this build has no disassembler; install binutils-dev and build again");
}

/* Without a decoder, nothing can call the rest. */

void op_decoder_close(struct op_decoder *decoder)
{
	(void)decoder;
}

const char *op_decoder_format(const struct op_decoder *decoder)
{
	(void)decoder;
	abort();
}

void op_decode(struct op_decoder *decoder, uint64_t address, const uint8_t *bytes, size_t size,
	       struct op_decoded *decoded)
{
	(void)decoder, (void)address, (void)bytes, (void)size, (void)decoded;
	abort();
}

#endif
