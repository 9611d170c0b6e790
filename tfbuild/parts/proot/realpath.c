// GCC calls realpath on each place where it looks for a system header. glibc's asks the kernel
// about every folder on the way, and under proot those calls took longer than all others together.
// The launcher preloads this one, which resolves each folder once.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct Folder {
  char* given;
  char* resolved;  // NULL after an error
  int error;
  struct Folder* next;
} Folder;

static char* resolve(const char* path, char* result) {
  char* (*glibcs)(const char*, char*) = dlsym(RTLD_NEXT, "realpath");
  char buffer[PATH_MAX];
  if (glibcs(path, buffer) == NULL) return NULL;
  return result != NULL ? strcpy(result, buffer) : strdup(buffer);
}

static const Folder* folder_of(const char* path, size_t length) {
  static Folder* known;
  for (const Folder* each = known; each != NULL; each = each->next) {
    if (strlen(each->given) == length && strncmp(each->given, path, length) == 0) return each;
  }
  Folder* folder = malloc(sizeof(Folder));
  folder->given = strndup(path, length);
  folder->resolved = resolve(folder->given, NULL);
  folder->error = errno;
  folder->next = known;
  return known = folder;
}

char* realpath(const char* path, char* result) {
  // cc1 and cc1plus have one thread, and change no folder.
  if (strncmp(program_invocation_short_name, "cc1", 3) != 0 || strncmp(path, "/opt/", 5) != 0) {
    return resolve(path, result);
  }
  const char* last_slash = strrchr(path, '/');
  const Folder* folder = folder_of(path, last_slash - path);
  if (folder->resolved == NULL) {
    errno = folder->error;
    return NULL;
  }
  char joined[PATH_MAX];
  const int length = snprintf(joined, sizeof joined, "%s%s", folder->resolved, last_slash);
  if (length >= PATH_MAX || strcmp(folder->resolved, "/") == 0) return resolve(path, result);
  struct stat status;
  if (lstat(joined, &status) != 0) return NULL;
  if (!S_ISREG(status.st_mode)) return resolve(path, result);
  return result != NULL ? strcpy(result, joined) : strdup(joined);
}
