// SPDX-License-Identifier: GPL-2.0-or-later
/* Linked with a kernel's build ID, it passes for that kernel's vmlinux file. */
int main(void)
{
	return 0;
}
