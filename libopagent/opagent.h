/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets a JIT compiler name its code for operf and opcontrol. Link with -lopagent; libopagent(3) has
 * the details.
 *
 * Any thread may call these functions, but no signal handler. A failure gives -1 or NULL, and sets
 * errno.
 */
#ifndef OPRISM_OPAGENT_H
#define OPRISM_OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void *op_agent_t;

/* The source line of the code from `vma` up to the next entry. */
struct debug_line_info {
	unsigned long vma;
	unsigned int lineno;
	const char *filename;
};

/* A process may have any number of agents. Names outlast the agent that gave them. */
op_agent_t op_open_agent(void);
int op_close_agent(op_agent_t agent);

/*
 * Names `size` bytes at `vma` from now on, so call it before they run. `code` is where the compiler
 * has put them, or NULL; it is never read.
 */
int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size);
/* Gives the lines of a function that has been written with this `code`. */
int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *lines);
/* Ends the name of the function that begins at `vma`. */
int op_unload_native_code(op_agent_t agent, uint64_t vma);

/* The version of this interface. */
int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
