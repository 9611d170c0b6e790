// Preloaded into gfortran, it adds each file that is opened for reading to $TFBUILD_READS.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_unseen(const char* path, int flags, mode_t mode) {
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

// A list that lacks a file would prove a wrong hit, so a failure ends the compiler.
static void record(const char* path) {
  // The driver reads only its own files, and /dev/null or a temporary one.
  if (strcmp(program_invocation_short_name, "f951") != 0) return;
  const int list = open_unseen(getenv("TFBUILD_READS"), O_WRONLY | O_APPEND, 0);
  const ssize_t size = strlen(path) + 1;
  if (list < 0 || write(list, path, size) != size) _exit(1);
  close(list);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_unseen(path, flags, flags & O_CREAT ? va_arg(rest, mode_t) : 0);
  va_end(rest);
  if (file >= 0 && (flags & O_ACCMODE) == O_RDONLY) record(path);
  return file;
}

FILE* fopen(const char* path, const char* mode) {
  FILE* (*next)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen");
  FILE* file = next(path, mode);
  if (file != NULL && mode[0] == 'r') record(path);
  return file;
}

int open64(const char* path, int flags, ...) __attribute__((alias("open")));
FILE* fopen64(const char* path, const char* mode) __attribute__((alias("fopen")));
