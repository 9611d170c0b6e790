// Preloaded into GCC's preprocessor, it notes each path that is looked for, and whether it was
// there: "+PATH" or "-PATH". A lone "!" says that the output depends on the clock or a file's time.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

// A list that lacks a path would prove a wrong hit, so a failure ends the compiler.
static void note(char sign, const char* path) {
  // The driver looks only for its own files.
  if (strncmp(program_invocation_short_name, "cc1", 3) != 0) return;
  const int error = errno;
  const struct iovec parts[] = {{&sign, 1}, {(char*)path, strlen(path) + 1}};
  if (writev(atoi(getenv("TFBUILD_LOOKUPS")), parts, 2) != 1 + parts[1].iov_len) _exit(1);
  errno = error;
}

static int noted(const char* path, long result) {
  note(result >= 0 ? '+' : '-', path);
  return result;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  va_end(rest);
  const int file = syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  return (flags & O_ACCMODE) == O_RDONLY ? noted(path, file) : file;
}

FILE* fopen(const char* path, const char* mode) {
  FILE* (*next)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen");
  FILE* file = next(path, mode);
  if (mode[0] == 'r') noted(path, file == NULL ? -1 : 0);
  return file;
}

int stat(const char* path, void* status) {
  return noted(path, syscall(SYS_newfstatat, AT_FDCWD, path, status, 0));
}

// What `stat` is compiled to against a glibc before 2.33.
int __xstat(int version, const char* path, void* status) { return stat(path, status); }

// For __TIMESTAMP__, and without SOURCE_DATE_EPOCH for __DATE__ and __TIME__.
struct tm* localtime(const time_t* time) {
  static struct tm result;
  note('!', "");
  return localtime_r(time, &result);
}

int open64(const char* path, int flags, ...) __attribute__((alias("open")));
FILE* fopen64(const char* path, const char* mode) __attribute__((alias("fopen")));
int stat64(const char* path, void* status) __attribute__((alias("stat")));
int __xstat64(int version, const char* path, void* status) __attribute__((alias("__xstat")));
