// Preloaded into every process of an ARM64 root on an x86_64 machine. It does what binfmt_misc
// would, without root: ARM64 programs start under the emulator. It also has uname say aarch64, so
// that a build system sees a native ARM64 build. Nothing allocates, as it runs after vfork.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static char emulator[] = "/opt/emulator/emulate";
static __typeof__(execvpe)* next_execvpe;
static __typeof__(posix_spawn)* next_spawn;
static __typeof__(posix_spawnp)* next_spawnp;

__attribute__((constructor)) static void find_originals(void) {
  next_execvpe = dlsym(RTLD_NEXT, "execvpe");
  next_spawn = dlsym(RTLD_NEXT, "posix_spawn");
  next_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
}

static int is_foreign(const char* path) {
  Elf64_Ehdr header;
  if (access(path, X_OK) != 0) return 0;
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  ssize_t count = read(file, &header, sizeof header);
  close(file);
  return count == sizeof header && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         header.e_machine == EM_AARCH64;
}

static const char* search_path(const char* name, char found[PATH_MAX]) {
  const char* path = getenv("PATH");
  while (path != NULL && *path != '\0' && strchr(name, '/') == NULL) {
    int length = strcspn(path, ":");
    snprintf(found, PATH_MAX, "%.*s/%s", length, path, name);
    if (access(found, X_OK) == 0) return found;
    path += length + (path[length] == ':');
  }
  return name;
}

static size_t emulated_size(char* const argv[]) {
  size_t count = 0;
  while (argv[count] != NULL) ++count;
  return count + 4;
}

static char** emulated(const char* path, char* const argv[], char* result[]) {
  size_t count = 0;
  result[count++] = emulator;
  result[count++] = *argv != NULL ? *argv++ : (char*)path;
  result[count++] = (char*)path;
  while (*argv != NULL) result[count++] = *argv++;
  result[count] = NULL;
  return result;
}

int execve(const char* path, char* const argv[], char* const envp[]) {
  if (!is_foreign(path)) return syscall(SYS_execve, path, argv, envp);
  char* words[emulated_size(argv)];
  return syscall(SYS_execve, emulator, emulated(path, argv, words), envp);
}

int execvpe(const char* name, char* const argv[], char* const envp[]) {
  char found[PATH_MAX];
  const char* path = search_path(name, found);
  return is_foreign(path) ? execve(path, argv, envp) : next_execvpe(name, argv, envp);
}

int execv(const char* path, char* const argv[]) { return execve(path, argv, environ); }

int execvp(const char* name, char* const argv[]) { return execvpe(name, argv, environ); }

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
  if (!is_foreign(path)) return next_spawn(child, path, actions, attributes, argv, envp);
  char* words[emulated_size(argv)];
  return next_spawn(child, emulator, actions, attributes, emulated(path, argv, words), envp);
}

int posix_spawnp(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
  char found[PATH_MAX];
  const char* path = search_path(name, found);
  if (is_foreign(path)) return posix_spawn(child, path, actions, attributes, argv, envp);
  return next_spawnp(child, name, actions, attributes, argv, envp);
}

int uname(struct utsname* names) {
  int result = syscall(SYS_uname, names);
  if (result == 0) strcpy(names->machine, "aarch64");
  return result;
}
