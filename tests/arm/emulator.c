/*
 * Takes the place of an aarch64 program, and runs that under qemu. So programs can start each other although the
 * kernel knows nothing of their format. It is linked statically, like qemu, so LD_PRELOAD reaches only the guest.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef QEMU /* emulate.py defines both */
#define QEMU "/usr/bin/qemu-aarch64-static"
#define SYSROOT "/"
#endif

int main(int argc, char **argv)
{
    char self[PATH_MAX], guest[PATH_MAX + sizeof ".aarch64"];
    if (!realpath("/proc/self/exe", self))
        return perror("/proc/self/exe"), 127;
    snprintf(guest, sizeof guest, "%s.aarch64", self);
    /* qemu's default processor has pointer authentication, which is very slow to emulate. */
    char *front[] = {QEMU, "-cpu", "neoverse-n1", "-L", SYSROOT, "-0", argv[0], guest};
    size_t count = sizeof front / sizeof *front;
    char *words[count + argc];
    memcpy(words, front, sizeof front);
    memcpy(words + count, argv + 1, argc * sizeof *argv);
    execv(QEMU, words);
    return perror(QEMU), 127;
}
