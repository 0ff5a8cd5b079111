/*
 * Debian builds libjansson.a for programs, not for libraries: json_loadf compares a file with `stdin` by an address
 * that a library cannot have. The linker sends that reference here. No library of ours calls json_loadf.
 */
#include <stdio.h>

FILE *__wrap_stdin;
