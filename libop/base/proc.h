/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reaches into other processes through /proc. Failures return -1 with errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether /proc belongs to a PID namespace outside ours, and so has other numbers. */
bool op_proc_is_outer(void);
/* Its number for a task of ours, or -1. Before Linux 6.9 that must be a main thread. */
long op_proc_number(uint32_t pid);
/* The directory of a process of our PID namespace, even where /proc belongs to an outer one. */
int op_proc_open(uint32_t pid);
/* Our ID of the task whose directory is `name` in `dir`; 0 if it is outside our namespace. */
uint32_t op_proc_id(int dir, const char *name);
/* The process of a thread; 0 if there is no such thread. */
uint32_t op_proc_process_of(uint32_t tid);
/* Whether there are processes that have no ID for us. */
bool op_proc_in_namespace(void);
/*
 * An O_PATH descriptor for a path as seen from the process's root, or from ours if `proc` is -1.
 * Where the kernel can (Linux 5.6), it follows no symbolic link; it never follows a final one.
 */
int op_proc_find(int proc, const char *path);
/* Opens what op_proc_find() has found, if it is a regular file, and closes `handle`. */
int op_proc_open_found(int handle);
/* Reads exactly `size` bytes of the process's memory. */
int op_proc_read_memory(int proc, uint64_t address, void *into, uint64_t size);

enum op_stat_field {
	OP_STAT_PARENT = 4,
	OP_STAT_START_TIME = 22,
	OP_STAT_END_CODE = 27,
};

/* A number from the process's stat file, or 0. */
uint64_t op_proc_stat(int proc, enum op_stat_field field);
