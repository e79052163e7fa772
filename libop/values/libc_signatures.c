// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/values/libc_signatures.h"

#include <string.h>

#include "libop/base/text.h"
#include "libop/values/libc_constants.h"

/*
 * Each line is a code and the functions that have it. A code is a letter for the result, a colon,
 * and a letter for each argument before any "...":
 *
 *   i int    u unsigned   l long     z size_t   x long in hex   o mode_t   c character   v void
 *   f float  d double     e long double         p pointer       s string   _ not shown
 *   r double, and float or long double if the name has a further "f" or "l"
 *
 * A capital is an int with named constants. A buffer that the function fills, or that need not end
 * in a NUL, is a pointer. The suffixes "64" and "_unlocked" and the prefixes of ISO C are implied.
 */
static const char *const lines[] = {
	/* Memory */
	"p:z malloc valloc pvalloc _Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t",
	"p:z __cxa_allocate_exception",
	"p:zz calloc aligned_alloc memalign _ZnwmSt11align_val_t _ZnamSt11align_val_t",
	"p:pz realloc",
	"p:pzz reallocarray",
	"i:pzz posix_memalign",
	"v:p free _ZdlPv _ZdaPv _ZdlPvRKSt9nothrow_t _ZdaPvRKSt9nothrow_t __cxa_free_exception",
	"v:pz _ZdlPvm _ZdaPvm _ZdlPvSt11align_val_t _ZdaPvSt11align_val_t",
	"v:pzz _ZdlPvmSt11align_val_t _ZdaPvmSt11align_val_t",
	"z:p malloc_usable_size wcslen",
	"p:l sbrk",
	"p:pzPMil mmap",
	"p:pzzi mremap",
	"i:pz munmap mlock munlock gethostname getentropy",
	"i:pzP mprotect",
	"i:pzV madvise posix_madvise",
	"i:pzi msync",
	"p:ppz memcpy memmove mempcpy __memcpy_chk __memmove_chk __mempcpy_chk",
	"p:piz memset __memset_chk",
	"v:pz bzero explicit_bzero __explicit_bzero_chk",
	"i:ppz memcmp bcmp",
	"p:pcz memchr memrchr",
	"p:pc rawmemchr",
	"p:pzpz memmem",

	/* Strings */
	"z:s strlen",
	"z:sz strnlen",
	"i:ss strcmp strcasecmp strcoll strverscmp rename link symlink",
	"i:ssz strncmp strncasecmp",
	"s:ps strcpy __strcpy_chk",
	"p:ps stpcpy __stpcpy_chk dlsym",
	"p:psz strncpy stpncpy __strncpy_chk __stpncpy_chk",
	"s:ss strcat __strcat_chk strstr strcasestr strpbrk strtok dgettext bindtextdomain",
	"s:ssz strncat __strncat_chk",
	"z:psz strlcpy strxfrm mbstowcs __strlcpy_chk",
	"z:ssz strlcat __strlcat_chk",
	"s:sc strchr strrchr strchrnul index rindex",
	"z:ss strspn strcspn",
	"s:s strdup __strdup getenv secure_getenv basename __xpg_basename dirname mkdtemp",
	"s:s gettext textdomain canonicalize_file_name",
	"s:sz strndup __strndup",
	"s:ssp strtok_r",
	"s:ps strsep",
	"s:ssL dcgettext",
	"s:i strerror gai_strerror ttyname nl_langinfo",
	"s:ipz strerror_r",
	"i:ipz __xpg_strerror_r",
	"s:G strsignal",
	"s:Ls setlocale",
	"i:s atoi puts unlink rmdir remove chdir chroot system unsetenv putenv mkstemp",
	"l:s atol atoll",
	"d:s atof",
	"l:spi strtol strtoll strtoimax",
	"z:spi strtoul strtoull strtoumax",
	"d:sp strtod",
	"f:sp strtof",
	"e:sp strtold",
	"c:c tolower toupper",
	"i:c isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace",
	"i:c isupper isxdigit putchar",
	"z:ppzp mbrtowc",
	"i:ssi fnmatch setenv",
	"i:psi regcomp",
	"i:pszpi regexec",
	"i:sipp glob",
	"i:ips getopt",
	"i:ipspp getopt_long getopt_long_only",

	/* Streams */
	"p:ss fopen popen",
	"p:is fdopen",
	"p:ssp freopen",
	"p:pzs fmemopen",
	"p:pp open_memstream localtime_r gmtime_r",
	"i:p fclose pclose fflush feof ferror fileno fgetc getc _IO_getc closedir dirfd dlclose",
	"i:cp fputc putc _IO_putc ungetc",
	"i:sp fputs stat lstat statfs statvfs utime utimes execv execvp",
	"s:pip fgets",
	"s:p_ip __fgets_chk",
	"z:pzzp fread fwrite",
	"z:p_zzp __fread_chk",
	"l:ppp getline",
	"l:ppcp getdelim __getdelim",
	"i:plW fseek fseeko",
	"l:p ftell ftello time mktime timegm",
	"v:p rewind clearerr flockfile funlockfile rewinddir regfree globfree freeaddrinfo",
	"i:ppYz setvbuf",
	"v:pp setbuf",
	"v:s perror warn warnx",
	"i:s printf vprintf scanf vscanf",
	"i:_s __printf_chk __vprintf_chk",
	"i:ps fprintf vfprintf sprintf vsprintf asprintf vasprintf fscanf vfscanf",
	"i:p_s __fprintf_chk __vfprintf_chk __asprintf_chk __vasprintf_chk",
	"i:p__s __sprintf_chk __vsprintf_chk",
	"i:pzs snprintf vsnprintf",
	"i:pz__s __snprintf_chk __vsnprintf_chk",
	"i:is dprintf vdprintf",
	"i:i_s __dprintf_chk __vdprintf_chk",
	"i:ss sscanf vsscanf execl execlp execle",
	"v:is syslog vsyslog err errx",
	"v:i_s __syslog_chk __vsyslog_chk",
	"v:iis error",

	/* Files */
	"i:sO open __open_2 __open64_2",
	"i:AsO openat __openat_2 __openat64_2",
	"i:sOo shm_open",
	"i:so creat mkdir chmod mkfifo",
	"i:Aso mkdirat fchmodat",
	"i:io fchmod",
	"o:o umask",
	"i:i close dup fsync fdatasync isatty fchdir abs ffs epoll_create getpgid getsid nice",
	"i:ii dup2 listen setpgid",
	"i:iiJ dup3",
	"i:pJ pipe2",
	"i:J epoll_create1 inotify_init1",
	"i:uJ eventfd",
	"i:su memfd_create",
	"l:ipz read write __read_chk",
	"l:ipzl pread pwrite __pread_chk __pread64_chk",
	"l:ipi readv writev",
	"l:ipil preadv pwritev",
	"l:iipz sendfile",
	"l:ilW lseek",
	"i:il ftruncate",
	"i:sl truncate",
	"i:ill posix_fallocate",
	"i:iF fcntl",
	"i:ix ioctl",
	"i:iK flock",
	"i:ip fstat fstatfs fstatvfs tcgetattr futimens getrusage",
	"i:_sp __xstat __lxstat",
	"i:_ip __fxstat",
	"i:AspX fstatat utimensat",
	"i:AsXup statx",
	"i:sR access euidaccess",
	"i:AsRi faccessat",
	"i:AsX unlinkat",
	"i:AsAs renameat",
	"i:sii chown lchown",
	"i:iii fchown",
	"l:spz readlink __readlink_chk",
	"l:Aspz readlinkat __readlinkat_chk",
	"s:sp realpath __realpath_chk",
	"s:pz getcwd __getcwd_chk",
	"p:s opendir getpwnam getgrnam gethostbyname",
	"p:i fdopendir",
	"p:p readdir localtime gmtime __cxa_begin_catch",
	"i:sppp scandir",
	"i:pzi poll __poll_chk",
	"i:pzpp ppoll __ppoll_chk",
	"i:ipppp select",
	"i:iEip epoll_ctl",
	"i:ipii epoll_wait",

	/* Sockets */
	"i:NTi socket",
	"i:NTip socketpair",
	"i:ipu bind connect",
	"i:ipp accept getsockname getpeername setitimer",
	"i:ippJ accept4",
	"i:iU shutdown",
	"l:ipzQ send recv",
	"l:ipz_Q __recv_chk",
	"l:ipzQpu sendto",
	"l:ipzQpp recvfrom",
	"l:ipQ sendmsg recvmsg",
	"i:iiipu setsockopt",
	"i:iiipp getsockopt",
	"i:sspp getaddrinfo",
	"i:Nsp inet_pton",
	"s:Nppu inet_ntop",

	/* Processes, signals and time */
	"i: fork vfork getpid getppid gettid getpgrp setsid getpagesize getchar rand pause",
	"i: sched_yield sched_getcpu",
	"u: getuid geteuid getgid getegid",
	"l: random lrand48 clock",
	"d: drand48",
	"s: dlerror getlogin",
	"p: __errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc tmpfile",
	"i:u setuid seteuid setgid setegid usleep",
	"u:u sleep alarm",
	"v:u srand srandom",
	"p:u getpwuid getgrgid pthread_getspecific",
	"v:i exit _exit _Exit quick_exit",
	"i:spp execve execvpe",
	"i:pspppp posix_spawn posix_spawnp",
	"i:p wait pipe uname atexit sigemptyset sigfillset sigsuspend setjmp _setjmp",
	"i:p getcontext setcontext",
	"i:ipH waitpid",
	"i:ipHp wait4",
	"i:iG kill killpg",
	"i:G raise",
	"p:Gp signal __sysv_signal",
	"i:Gpp sigaction",
	"i:Bpp sigprocmask pthread_sigmask",
	"i:pG sigaddset sigdelset sigismember",
	"i:pp sigaltstack sigwait gettimeofday nanosleep swapcontext dladdr dl_iterate_phdr",
	"v:pi longjmp _longjmp siglongjmp __longjmp_chk",
	"i:pi __sigsetjmp backtrace",
	"i:Cp clock_gettime clock_getres",
	"i:Cipp clock_nanosleep",
	"z:pzsp strftime",
	"s:p ctime asctime",
	"i:Ip getrlimit setrlimit",
	"l:S sysconf",
	"l:l labs llabs syscall",
	"x:z getauxval",
	"l:pzu getrandom",
	"i:izp sched_getaffinity sched_setaffinity",
	"p:sD dlopen",
	"v:pzzp qsort",
	"v:pzzpp qsort_r",
	"p:ppzzp bsearch",
	"v:ssus __assert_fail",
	"i:ppp __cxa_atexit __cxa_thread_atexit pthread_atfork",
	"v:ppp __cxa_throw",
	"i:p __cxa_guard_acquire",
	"v:p __cxa_guard_release __cxa_guard_abort __cxa_finalize _Unwind_Resume pthread_exit",
	"p:pppl __dynamic_cast",

	/* Threads */
	"i:pppp pthread_create",
	"x: pthread_self",
	"i:xp pthread_join pthread_tryjoin_np pthread_getattr_np",
	"i:x pthread_detach pthread_cancel",
	"i:xG pthread_kill",
	"i:xs pthread_setname_np",
	"i:xzp pthread_getaffinity_np pthread_setaffinity_np",
	"i:p pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_mutex_destroy",
	"i:p pthread_cond_signal pthread_cond_broadcast pthread_cond_destroy",
	"i:p pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_unlock",
	"i:p pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_rwlock_destroy",
	"i:p pthread_spin_lock pthread_spin_trylock pthread_spin_unlock pthread_spin_destroy",
	"i:p pthread_barrier_wait pthread_barrier_destroy pthread_attr_init pthread_attr_destroy",
	"i:p pthread_mutexattr_init pthread_mutexattr_destroy",
	"i:p sem_wait sem_trywait sem_post sem_destroy",
	"i:pp pthread_mutex_init pthread_mutex_timedlock pthread_cond_init pthread_cond_wait",
	"i:pp pthread_rwlock_init pthread_once pthread_key_create sem_timedwait sem_getvalue",
	"i:ppp pthread_cond_timedwait",
	"i:ppCp pthread_cond_clockwait",
	"i:ppu pthread_barrier_init",
	"i:pi pthread_spin_init pthread_mutexattr_settype pthread_attr_setdetachstate",
	"i:pz pthread_attr_setstacksize",
	"i:piu sem_init",
	"i:up pthread_setspecific",
	"i:u pthread_key_delete",

	/* Mathematics */
	"r:r sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1",
	"r:r log log2 log10 log1p logb sqrt cbrt fabs ceil floor round trunc rint nearbyint",
	"r:r erf erfc lgamma tgamma",
	"r:rr pow atan2 hypot fmod remainder fmin fmax fdim copysign nextafter",
	"r:rrr fma",
	"r:ri ldexp scalbn",
	"r:rp frexp modf",
	"v:rpp sincos",
	"l:r lround llround lrint llrint",
};

static int index_names(struct op_libc_signatures *table)
{
	for (size_t i = 0; i < OP_COUNT(lines); i++) {
		for (const char *name = lines[i]; (name = strchr(name, ' '));) {
			name++;
			uint32_t id = op_pool_add(&table->names, name, strcspn(name, " "));

			if (!id || (id > table->codes.len && op_vec_push(&table->codes, lines[i])))
				return -1;
		}
	}
	return 0;
}

static const char *code_of(const struct op_libc_signatures *table, const char *name, size_t length)
{
	uint32_t id = op_pool_find(&table->names, name, length);

	return id && id <= table->codes.len ? table->codes.at[id - 1] : NULL;
}

/* Sets *real to the letter that "r" stands for. */
static const char *find_code(const struct op_libc_signatures *table, const char *name, char *real)
{
	static const char *const suffixes[] = { "", "64", "_unlocked", "f", "l" };

	if (op_starts_with(name, "__isoc99_") || op_starts_with(name, "__isoc23_"))
		name += strlen("__isoc99_");
	size_t length = strcspn(name, "@");

	for (size_t i = 0; i < OP_COUNT(suffixes); i++) {
		size_t extra = strlen(suffixes[i]);

		if (extra >= length || memcmp(name + length - extra, suffixes[i], extra) != 0)
			continue;
		const char *code = code_of(table, name, length - extra);
		bool is_real = code && code[2] == 'r';

		*real = (char)(*suffixes[i] == 'f' ? 'f' : *suffixes[i] == 'l' ? 'e' : 'd');
		if (code && (!extra || is_real == (extra == 1)))
			return code;
	}
	return NULL;
}

static int scalar_of(char letter, struct op_pool *shapes, struct op_scalar *scalar)
{
	static const char letters[] = "ulzxocfdeps";
	static const struct op_scalar scalars[] = {
		{ OP_CAPTURE_BITS, OP_STYLE_UNSIGNED, 4, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_SIGNED, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_UNSIGNED, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_PLAIN, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_OCTAL, 4, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_CHARACTER, 4, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_FLOAT, 4, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_FLOAT, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_FLOAT, OP_X87_SIZE, 0 },
		{ OP_CAPTURE_POINTER, OP_STYLE_PLAIN, 8, 0 },
		{ OP_CAPTURE_STRING, OP_STYLE_PLAIN, 8, 0 },
		{ OP_CAPTURE_BITS, OP_STYLE_SIGNED, 4, 0 }, /* for any other letter */
	};
	op_auto_buf struct op_buf names = { 0 };

	*scalar = scalars[strchrnul(letters, letter) - letters];
	op_libc_constants(letter, &names);
	if (!names.len && !names.failed)
		return 0;
	scalar->names = op_shape_of_names(shapes, &names);
	return scalar->names ? 0 : -1;
}

/* No function here has more arguments of a class than there are registers. */
static int add_values(struct op_value_list *list, struct op_pool *shapes, const char *letters,
		      char real, bool result)
{
	uint32_t integers = 0, vectors = 0, long_doubles = 0;

	for (; !strchr(": v", *letters); letters++) {
		char letter = (char)(*letters == 'r' ? real : *letters);
		struct op_scalar scalar;
		struct op_place place;

		if (scalar_of(letter, shapes, &scalar))
			return -1;
		if (letter == 'e')
			place = (struct op_place){ result ? OP_IN_X87 : OP_IN_STACK,
						   16 * long_doubles++ };
		else if (scalar.style == OP_STYLE_FLOAT)
			place = (struct op_place){ OP_IN_VECTOR, vectors++ };
		else
			place = (struct op_place){ OP_IN_INTEGER, integers++ };
		if (letter != '_')
			op_value_list_add(list, scalar, place, 0);
	}
	return 0;
}

int op_libc_signature(struct op_libc_signatures *table, struct op_pool *shapes, const char *name,
		      struct op_value_list *arguments, struct op_value_list *result)
{
	char real = 'd';

	if (!table->codes.len && index_names(table))
		return -1;
	const char *code = find_code(table, name, &real);

	if (!code)
		return 0;
	return add_values(result, shapes, code, real, true)
		       ?: add_values(arguments, shapes, code + 2, real, false);
}

void op_libc_signatures_free(struct op_libc_signatures *table)
{
	op_pool_free(&table->names);
	op_vec_free(&table->codes);
}
