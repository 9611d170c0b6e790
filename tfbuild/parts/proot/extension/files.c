// Makes proot's bindings act as mounts: most are read-only, and no link or rename leaves one.
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "path/binding.h"
#include "path/path.h"
#include "tfbuild.h"

// Of the system call at hand; proot handles one at a time.
static bool is_in_call;
static const Binding* source_binding;  // of a link or a rename
static char last_path[PATH_MAX];

static const Mount* mount_of(const Binding* binding) {
  for (int i = 0; binding != NULL && i < plan.mount_count; ++i) {
    if (strcmp(plan.mounts[i].guest, binding->guest.path) == 0) return &plan.mounts[i];
  }
  return NULL;
}

static bool is_writable(const Binding* binding) {
  const Mount* mount = mount_of(binding);
  return mount != NULL && mount->is_writable;
}

int __real_initialize_bindings(Tracee* tracee);
int __wrap_initialize_bindings(Tracee* tracee) {
  for (int i = 0; i < plan.mount_count; ++i) {
    if (new_binding(tracee, plan.mounts[i].host, plan.mounts[i].guest, true) == NULL) return -1;
  }
  const int status = __real_initialize_bindings(tracee);
  for (int i = 0; status >= 0 && i < plan.mount_count; ++i) {
    Binding* binding = get_binding(tracee, GUEST, plan.mounts[i].guest);
    if (plan.mounts[i].is_alias && mount_of(binding) == &plan.mounts[i]) {
      CIRCLEQ_REMOVE(tracee->fs->bindings.host, binding, link.host);
    }
  }
  return status;
}

// For a call that changes a file through its descriptor, which may have been opened to read.
static int check_descriptor(Tracee* tracee, int descriptor) {
  char path[PATH_MAX];
  if (readlink_proc_pid_fd(tracee->pid, descriptor, path) < 0 || path[0] != '/') return 0;
  const Binding* binding = get_binding(tracee, HOST, path);
  return binding == NULL || is_writable(binding) ? 0 : -EROFS;
}

static bool has_no_path(Tracee* tracee) {
  char first = '\0';
  const word_t path = argument(tracee, SYSARG_2);
  if (path != 0) read_data(tracee, &first, path, 1);
  return first == '\0';
}

int check_file_call(Tracee* tracee, Sysnum call) {
  is_in_call = true;
  source_binding = NULL;
  switch (call) {
    case PR_fchownat:
    case PR_futimesat:
    case PR_linkat:
    case PR_utimensat:
      if (!has_no_path(tracee)) return 0;
      return check_descriptor(tracee, argument(tracee, SYSARG_1));
    case PR_fchmod:
    case PR_fchown:
    case PR_fremovexattr:
    case PR_fsetxattr:
      return check_descriptor(tracee, argument(tracee, SYSARG_1));
    default:
      return 0;
  }
}

static bool exists(Tracee* tracee, const char* guest_path) {
  char path[PATH_MAX];
  struct stat status;
  strcpy(path, guest_path);
  return substitute_binding(tracee, GUEST, path) >= 0 && lstat(path, &status) == 0;
}

// The next three are for a path in a read-only mount.
static int refusal_to_create(Tracee* tracee, const char* path) {
  return exists(tracee, path) ? -EEXIST : -EROFS;
}

static int refusal_to_open(Tracee* tracee, const char* path, int flags) {
  // Such as /proc/self/fd/1, for a pipe.
  if (strncmp(path, "/proc/", 6) == 0 && isdigit(path[6])) return 0;
  if (flags & O_CREAT && !exists(tracee, path)) return -EROFS;
  return flags & (O_WRONLY | O_RDWR | O_TRUNC) && exists(tracee, path) ? -EROFS : 0;
}

static int refusal(Tracee* tracee, Sysnum call, const char* path) {
  switch (call) {
    case PR_open:
      return refusal_to_open(tracee, path, argument(tracee, SYSARG_2));
    case PR_openat:
      return refusal_to_open(tracee, path, argument(tracee, SYSARG_3));
    case PR_access:
    case PR_faccessat: {
      const int wanted = argument(tracee, call == PR_access ? SYSARG_2 : SYSARG_3);
      return wanted & W_OK && exists(tracee, path) ? -EROFS : 0;
    }
    case PR_bind:
    case PR_link:
    case PR_linkat:
    case PR_mkdir:
    case PR_mkdirat:
    case PR_mknod:
    case PR_mknodat:
    case PR_symlink:
    case PR_symlinkat:
      return refusal_to_create(tracee, path);
    case PR_chmod:
    case PR_chown:
    case PR_creat:
    case PR_fchmodat:
    case PR_fchownat:
    case PR_futimesat:
    case PR_lchown:
    case PR_lremovexattr:
    case PR_lsetxattr:
    case PR_removexattr:
    case PR_rename:
    case PR_renameat:
    case PR_renameat2:
    case PR_rmdir:
    case PR_setxattr:
    case PR_truncate:
    case PR_unlink:
    case PR_unlinkat:
    case PR_utime:
    case PR_utimensat:
    case PR_utimes:
      return -EROFS;
    default:
      return 0;
  }
}

static bool is_rename(Sysnum call) {
  return call == PR_rename || call == PR_renameat || call == PR_renameat2;
}

static int check_path(Tracee* tracee, const char* path) {
  const Sysnum call = get_sysnum(tracee, ORIGINAL);
  const Binding* binding = get_binding(tracee, GUEST, path);
  if (binding == NULL) return 0;
  // Moving a mount's own folder would move it on the host, and a link could take its place there.
  const bool removes =
      is_rename(call) || call == PR_rmdir || call == PR_unlink || call == PR_unlinkat;
  if (removes && compare_paths(path, binding->guest.path) == PATHS_ARE_EQUAL) return -EBUSY;
  if (is_rename(call) || call == PR_link || call == PR_linkat) {
    if (source_binding == NULL) {
      source_binding = binding;
      return 0;
    }
    if (source_binding != binding) return -EXDEV;
  }
  return is_writable(binding) ? 0 : refusal(tracee, call, path);
}

int __real_canonicalize(Tracee*, const char*, bool, char*, unsigned);
int __wrap_canonicalize(Tracee* tracee, const char* given, bool follows, char* path,
                        unsigned depth) {
  const int status = __real_canonicalize(tracee, given, follows, path, depth);
  if (status < 0 || !is_in_call) return status;
  strcpy(last_path, path);
  return check_path(tracee, path);
}

// proot finds a new working folder from its place on the host, which two mounts may share.
int __real_detranslate_path(Tracee*, char*, const char*);
int __wrap_detranslate_path(Tracee* tracee, char* path, const char* link) {
  if (!is_in_call || link != NULL || get_sysnum(tracee, ORIGINAL) != PR_chdir) {
    return __real_detranslate_path(tracee, path, link);
  }
  strcpy(path, last_path);
  return strlen(path) + 1;
}
