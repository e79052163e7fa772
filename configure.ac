dnl SPDX-License-Identifier: GPL-2.0-or-later
dnl After a change, run autoconf and commit the new configure script.
AC_INIT([Oprism], [2.0.0])
AC_CONFIG_SRCDIR([libop/store/catalog.h])
AC_CONFIG_HEADERS([config.h])

AC_ARG_WITH([kernel-support],
  [AS_HELP_STRING([--with-kernel-support],
    [build the kernel module too, if the kernel's headers are found])])
AC_ARG_WITH([linux],
  [AS_HELP_STRING([--with-linux=DIR], [build the module with these headers, not the running kernel's])])
AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers], [build with AddressSanitizer and UBSan])])
AC_ARG_ENABLE([fuzzing],
  [AS_HELP_STRING([--enable-fuzzing], [link the fuzz targets with libFuzzer; needs CC=clang])])

AC_PROG_CC
AC_CHECK_TOOL([AR], [ar])

AS_IF([test "$enable_werror" = yes], [STRICT_CFLAGS="-Werror"])
AS_IF([test "$enable_sanitizers" = yes],
  [STRICT_CFLAGS="$STRICT_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"])
AS_IF([test "$enable_fuzzing" = yes],
  [STRICT_CFLAGS="$STRICT_CFLAGS -fsanitize=fuzzer-no-link" FUZZER_LDFLAGS=-fsanitize=fuzzer])
AC_SUBST([STRICT_CFLAGS])
AC_SUBST([FUZZER_LDFLAGS])

dnl OP_REQUIRE(header, library, function, Debian package)
AC_DEFUN([OP_REQUIRE],
  [AC_CHECK_HEADER([$1], [AC_CHECK_LIB([$2], [$3], [:], [missing="$missing $4"])],
    [missing="$missing $4"])])

missing=
OP_REQUIRE([popt.h], [popt], [poptGetContext], [libpopt-dev])
OP_REQUIRE([zstd.h], [zstd], [ZSTD_compressCCtx], [libzstd-dev])
OP_REQUIRE([zlib.h], [z], [crc32_z], [zlib1g-dev])
OP_REQUIRE([gelf.h], [elf], [gelf_getphdr], [libelf-dev])
OP_REQUIRE([elfutils/libdw.h], [dw], [dwarf_get_units], [libdw-dev])
OP_REQUIRE([libiberty/demangle.h], [iberty], [cplus_demangle], [libiberty-dev])
AS_IF([test -n "$missing"],
  [AC_MSG_ERROR([libraries are missing. On Debian, run: apt-get install$missing])])

AC_CHECK_HEADER([perfmon/pfmlib_perf_event.h],
  [AC_CHECK_LIB([pfm], [pfm_get_os_event_encoding],
    [have_libpfm=yes LIBS="-lpfm $LIBS"
     AC_DEFINE([HAVE_LIBPFM], [1], [libpfm4 gives the CPU's own event names])])])

dnl The ABI of libopcodes changes with each release, so its archives are tried first.
AC_ARG_VAR([OPCODES_LIBS], [linker flags for libopcodes, such as -lopcodes-multiarch])
AC_MSG_CHECKING([how to link libopcodes])
saved_LIBS=$LIBS have_libopcodes=no
for flags in "$OPCODES_LIBS" "-l:libopcodes.a -l:libbfd.a -l:libsframe.a -ldl" \
  "-l:libopcodes.a -l:libbfd.a -ldl" "-lopcodes -lbfd"; do
  LIBS="$flags -liberty -lzstd -lz"
  AS_IF([test -n "$flags"],
    [AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <dis-asm.h>]],
        [[disassemble_free_target(0); return !disassembler(bfd_arch_i386, 0, 0, 0);]])],
      [have_libopcodes=$flags; break])])
done
LIBS=$saved_LIBS
AC_MSG_RESULT([$have_libopcodes])
AS_IF([test "$have_libopcodes" = no], [OPCODES_LIBS=],
  [OPCODES_LIBS=$have_libopcodes
   AC_DEFINE([HAVE_LIBOPCODES], [1], [libopcodes disassembles])
   AC_CHECK_MEMBER([struct disassemble_info.fprintf_styled_func],
     [AC_DEFINE([HAVE_STYLED_DISASSEMBLY], [1], [libopcodes has the interface of 2.39])], [],
     [[#include <dis-asm.h>]])])

AC_CHECK_HEADER([lzma.h],
  [AC_CHECK_LIB([lzma], [lzma_stream_decoder],
    [LZMA_LIBS=-llzma
     AC_DEFINE([HAVE_LIBLZMA], [1], [liblzma unpacks MiniDebugInfo])])])
AC_SUBST([LZMA_LIBS])

dnl The archives are tried first, as loading the libraries would add a millisecond to every report.
AC_ARG_VAR([CURSES_LIBS], [linker flags for ncursesw, such as "-lncursesw -ltinfo"])
AC_ARG_WITH([ncurses],
  [AS_HELP_STRING([--without-ncurses], [leave out opreport --tui])])
AC_MSG_CHECKING([how to link ncursesw])
saved_LIBS=$LIBS given=$CURSES_LIBS CURSES_LIBS=
AS_IF([test "$with_ncurses" != no],
  [for LIBS in ${given:+"$given"} "-l:libncursesw.a -l:libtinfo.a -ldl" "-lncursesw -ltinfo" \
     "-lncursesw -ltinfow" -lncursesw; do
     AC_LINK_IFELSE([AC_LANG_PROGRAM([[#define NCURSES_WIDECHAR 1
         #include <curses.h>]], [[return !initscr() + addnwstr(L"", 0) + !tigetstr("cup");]])],
       [CURSES_LIBS=$LIBS
        AC_DEFINE([HAVE_CURSES], [1], [ncursesw draws opreport --tui])
        break])
   done])
LIBS=$saved_LIBS
AC_MSG_RESULT([${CURSES_LIBS:-no}])

dnl It is loaded on demand, so only its header is needed here.
AC_ARG_WITH([microhttpd],
  [AS_HELP_STRING([--without-microhttpd], [leave out opexport --serve])])
have_microhttpd=no
AS_IF([test "$with_microhttpd" != no],
  [AC_CHECK_TYPE([enum MHD_Result],
    [have_microhttpd=yes
     AC_DEFINE([HAVE_MICROHTTPD], [1], [libmicrohttpd 0.9.71 or later serves opexport --serve])], [],
    [[#include <microhttpd.h>]])])

AC_MSG_CHECKING([for libtracefs, libtraceevent and libtracecmd])
trace_modules="libtracecmd libtracefs libtraceevent"
AS_IF([${PKG_CONFIG:=pkg-config} --exists $trace_modules 2>&AS_MESSAGE_LOG_FD && test "$cross_compiling" != yes],
  [TRACE_CPPFLAGS=$($PKG_CONFIG --cflags-only-I $trace_modules | sed 's/\(^\| \)-I/ -isystem /g')
   TRACE_LIBS=$($PKG_CONFIG --libs $trace_modules)])
AC_MSG_RESULT([${TRACE_LIBS:-no}])
AC_SUBST([TRACE_CPPFLAGS])
AC_SUBST([TRACE_LIBS])

AC_ARG_VAR([BPF_CC], [the compiler of the BPF unwinder: clang 14 or later])
AC_CHECK_PROGS([BPF_CC], [clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14], [false])
BPF_FLAGS="-target bpf -D__x86_64__ -idirafter /usr/include/$($CC -dumpmachine)"
AC_MSG_CHECKING([whether the BPF unwinder can be built])
saved_LIBS=$LIBS LIBS=-lbpf have_bpf=no
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <bpf/libbpf.h>
    #if !defined __x86_64__ || LIBBPF_MAJOR_VERSION < 1
    #error
    #endif]], [[bpf_object__close(0);]])],
  [AS_IF([$BPF_CC $BPF_FLAGS -I"$srcdir" -O2 -g -c -o conftest.bpf "$srcdir/kernel/bpf/unwinder.c" \
      2>&AS_MESSAGE_LOG_FD],
    [have_bpf=yes BPF_LIBS=-lbpf
     AC_DEFINE([HAVE_BPF], [1], [libbpf loads the BPF unwinder])])])
LIBS=$saved_LIBS
AC_MSG_RESULT([$have_bpf])
AC_SUBST([BPF_FLAGS])
AC_SUBST([BPF_LIBS])

KDIR=/lib/modules/$(uname -r)/build
AS_CASE([$with_linux], ["" | yes | no], [],
  [/*], [KDIR=$with_linux with_kernel_support=yes],
  [KDIR=$PWD/$with_linux with_kernel_support=yes])
BUILD_MODULE=no
AS_IF([test "$with_kernel_support" = yes],
  [AC_MSG_CHECKING([for kernel headers in $KDIR])
   AS_IF([test -f "$KDIR/include/generated/utsrelease.h"], [BUILD_MODULE=yes])
   AC_MSG_RESULT([$BUILD_MODULE])])
AC_SUBST([KDIR])
AC_SUBST([BUILD_MODULE])
AC_SUBST([KERNEL_SUPPORT], [$with_kernel_support])

AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [HAVE_CMOCKA=yes], [HAVE_CMOCKA=no])
AC_SUBST([HAVE_CMOCKA])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test "$HAVE_CMOCKA" = no],
  [AC_MSG_NOTICE([left out: the unit tests of "make check"; libcmocka-dev brings them])])
AS_IF([test "$have_libopcodes" = no],
  [AC_MSG_NOTICE([left out: opannotate --assembly; binutils-dev brings it])])
AS_IF([test -z "$CURSES_LIBS"],
  [AC_MSG_NOTICE([left out: opreport --tui; libncurses-dev brings it])])
AS_IF([test "$have_microhttpd" = no],
  [AC_MSG_NOTICE([left out: opexport --serve; libmicrohttpd-dev brings it])])
AS_IF([test "$have_bpf" = no],
  [AC_MSG_NOTICE([left out: the BPF unwinder, so stacks are copied; on x86-64, clang and libbpf-dev bring it])])
AS_IF([test -z "$TRACE_LIBS"],
  [AC_MSG_NOTICE([left out: optrace; pkgconf, libtracefs-dev, libtraceevent-dev and libtracecmd-dev bring it])])
AS_IF([test -z "$LZMA_LIBS"],
  [AC_MSG_NOTICE([left out: the names in MiniDebugInfo; liblzma-dev brings them])])
AS_IF([test "$have_libpfm" != yes],
  [AC_MSG_NOTICE([left out: the CPU's own event names; libpfm4-dev brings them])])
AS_IF([test "$with_kernel_support" = yes && test "$BUILD_MODULE" = no],
  [AC_MSG_NOTICE([left out: the kernel module, as there are no kernel headers in $KDIR; linux-headers-$(uname -r) brings them. Samples will come from perf_event.])])
