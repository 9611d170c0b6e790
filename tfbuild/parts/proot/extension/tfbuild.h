// An extension that gives proot the sandbox's guarantees. It changes no file of proot's: the linker
// puts each __wrap_NAME here in front of proot's own NAME, which is then __real_NAME.
#pragma once

#include <stdbool.h>

#include "extension/extension.h"
#include "syscall/sysnum.h"
#include "tracee/mem.h"
#include "tracee/reg.h"

typedef struct {
  const char *host, *guest;
  bool is_writable;
  bool is_alias;  // its files are also in another mount, which names them when only they are known
} Mount;

// What tfbuild wrote to the file `plan` in the working folder.
typedef struct {
  bool has_network, has_terminal, uses_landlock;
  Mount* mounts;
  int mount_count;
} Plan;

extern Plan plan;

// Each returns 0, or a negative errno with which the system call fails.
int check_file_call(Tracee* tracee, Sysnum call);
int check_network_call(Tracee* tracee, Sysnum call);

// In the command's first process, before it starts the command.
void confine(void);

static inline word_t argument(Tracee* tracee, Reg number) {
  return peek_reg(tracee, ORIGINAL, number);
}
