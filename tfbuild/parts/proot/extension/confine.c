// What the kernel itself holds a command to, whatever it does to get past proot.
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tfbuild.h"

// The pinned kernel headers are older than these. They are the same on every architecture.
enum {
  kFirstNewCall = 424,
  kCloseRange = 436,
  kEpollPwait2 = 441,
  kLandlockCreate = 444,
  kLandlockAddRule = 445,
  kLandlockRestrict = 446,
  kFutexWaitv = 449,
};
enum { kExecute = 1, kWriteFile = 2, kReadFile = 4, kReadFolder = 8, kTruncate = 1 << 14 };
enum { kAskVersion = 1, kPathBeneath = 1, kSignalsAndAbstractSockets = 3 };

#ifdef __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

static void require(bool holds, const char* what) {
  if (holds) return;
  perror(what);
  _exit(127);
}

static bool allow(int rules, const char* path, uint64_t rights) {
  struct __attribute__((packed)) {
    uint64_t rights;
    int32_t file;
  } rule = {rights, open(path, O_PATH)};
  struct stat status;
  if (fstat(rule.file, &status) != 0) return false;
  if (!S_ISDIR(status.st_mode)) rule.rights &= kExecute | kWriteFile | kReadFile | kTruncate;
  const bool is_added = syscall(kLandlockAddRule, rules, kPathBeneath, &rule, 0) == 0;
  close(rule.file);
  return is_added;
}

// It also keeps the command out of other processes' memory and variables.
static void apply_landlock(void) {
  const int version = syscall(kLandlockCreate, NULL, 0, kAskVersion);
  const uint64_t reading = kExecute | kReadFile | kReadFolder;
  const uint64_t all = (kTruncate - 1) | (version >= 3 ? kTruncate : 0);
  const uint64_t handled[3] = {all, 0, version >= 6 ? kSignalsAndAbstractSockets : 0};
  const int rules = syscall(kLandlockCreate, handled, sizeof handled, 0);
  require(rules >= 0, "proot: Landlock");
  require(allow(rules, ".", reading), "proot: Landlock");
  for (int i = 0; i < plan.mount_count; ++i) {
    const char* host = plan.mounts[i].host;
    require(allow(rules, host, plan.mounts[i].is_writable ? all : reading), host);
  }
  // /dev/stdout and its like open a file again. A pipe takes no rule, and needs none.
  allow(rules, "/proc/self/fd/0", kReadFile);
  allow(rules, "/proc/self/fd/1", all & (kWriteFile | kTruncate));
  allow(rules, "/proc/self/fd/2", all & (kWriteFile | kTruncate));
  require(syscall(kLandlockRestrict, rules, 0) == 0, "proot: Landlock");
  close(rules);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOWED BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define ABSENT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS)
#define IF(test, value, verdict) BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1), verdict

// A call that proot does not know would see the host. Programs do without those that are absent.
static void hide_unknown_calls(void) {
  struct sock_filter program[] = {
      LOAD(arch),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0),
      ABSENT,
      LOAD(nr),
      IF(BPF_JEQ, kCloseRange, ALLOWED),
      IF(BPF_JEQ, kEpollPwait2, ALLOWED),
      IF(BPF_JEQ, kFutexWaitv, ALLOWED),
      IF(BPF_JGE, kFirstNewCall, ABSENT),
      IF(BPF_JEQ, SYS_execveat, ABSENT),
      IF(BPF_JEQ, SYS_fanotify_mark, ABSENT),
      IF(BPF_JEQ, SYS_process_vm_readv, ABSENT),
      IF(BPF_JEQ, SYS_process_vm_writev, ABSENT),
      IF(BPF_JEQ, SYS_add_key, ABSENT),
      IF(BPF_JEQ, SYS_keyctl, ABSENT),
      IF(BPF_JEQ, SYS_request_key, ABSENT),
      IF(BPF_JEQ, plan.has_network ? kFirstNewCall : SYS_sendmmsg, ABSENT),
      ALLOWED,
  };
  const struct sock_fprog filter = {sizeof program / sizeof *program, program};
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "proot: seccomp");
}

static void drop_capabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[2] = {0};
  require(syscall(SYS_capset, &header, none) == 0, "proot: capset");
}

void confine(void) {
  unsetenv("PROOT_LOADER");
  unsetenv("PROOT_TMP_DIR");
  unsetenv("PROOT_DONT_POLLUTE_ROOTFS");
  if (!plan.has_terminal) setsid();
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "proot: no_new_privs");
  if (plan.uses_landlock) apply_landlock();
  hide_unknown_calls();
  drop_capabilities();
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // until proot has it in hand
}
