// SPDX-License-Identifier: GPL-2.0-or-later
/* The files of pp/web, as strings in the program. */
#pragma once

/* One file, by its path in pp/web. Several side by side are joined. */
#define PP_WEB_FILE(path) ".incbin \"pp/web/" path "\"\n"

/* Defines `name` as the text of some PP_WEB_FILEs. Makefile.in must list the object in EMBEDDERS.
 */
#define PP_EMBED(name, files)                                                                      \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection");                \
	extern const char(name)[] __attribute__((visibility("hidden")))
