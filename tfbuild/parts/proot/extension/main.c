// Starts the extension, and keeps a command's processes apart from the host's.
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tfbuild.h"

Plan plan;
static pid_t first_process;
static int exit_status = 127;

// Those that proot would not stop at by itself.
static const FilteredSysnum kCalls[] = {
    {PR_kill, 0},        {PR_tkill, 0},  {PR_tgkill, 0},    {PR_rt_sigqueueinfo, 0},
    {PR_socket, 0},      {PR_sendto, 0}, {PR_sendmsg, 0},   {PR_rt_tgsigqueueinfo, 0},
    {PR_fchmod, 0},      {PR_fchown, 0}, {PR_fsetxattr, 0}, {PR_fremovexattr, 0},
    FILTERED_SYSNUM_END,
};

static char* next_word(FILE* file) {
  char* word = NULL;
  size_t size = 0;
  return getdelim(&word, &size, '\0', file) > 0 ? word : NULL;
}

// The plan's options, and then the options and both paths of each mount. An option is a letter.
__attribute__((constructor)) static void read_plan(void) {
  FILE* file = fopen("plan", "re");
  const char* options = file != NULL ? next_word(file) : NULL;
  if (options == NULL) {
    perror("proot: plan");
    exit(exit_status);
  }
  plan.has_network = strchr(options, 'n');
  plan.has_terminal = strchr(options, 't');
  plan.uses_landlock = strchr(options, 'l');
  while ((options = next_word(file)) != NULL) {
    plan.mounts = realloc(plan.mounts, (plan.mount_count + 1) * sizeof(Mount));
    Mount* mount = &plan.mounts[plan.mount_count++];
    mount->is_writable = strchr(options, 'w');
    mount->is_alias = strchr(options, 'a');
    mount->host = next_word(file);
    mount->guest = next_word(file);
  }
  fclose(file);
}

static bool is_own(Tracee* asking, pid_t process) {
  return get_tracee(asking, process, false) != NULL;
}

// Its leader may have ended, so it is judged by any process that it still has.
static bool is_own_group(Tracee* asking, pid_t group) {
  if (is_own(asking, group)) return true;
  DIR* processes = opendir("/proc");
  if (processes == NULL) return false;
  pid_t member = 0;
  for (struct dirent* entry; member == 0 && (entry = readdir(processes)) != NULL;) {
    const pid_t process = atoi(entry->d_name);
    if (process > 0 && getpgid(process) == group) member = process;
  }
  closedir(processes);
  return member != 0 && is_own(asking, member);
}

static int check_signal(Tracee* tracee, pid_t process) {
  if (process == 0) return 0;
  const bool is_allowed =
      process > 0 ? is_own(tracee, process) : process < -1 && is_own_group(tracee, -process);
  return is_allowed ? 0 : -ESRCH;
}

static int check_call(Tracee* tracee) {
  const Sysnum call = get_sysnum(tracee, ORIGINAL);
  switch (call) {
    case PR_kill:
    case PR_tkill:
    case PR_tgkill:
    case PR_rt_sigqueueinfo:
    case PR_rt_tgsigqueueinfo:
      return check_signal(tracee, argument(tracee, SYSARG_1));
    case PR_socket:
    case PR_sendto:
    case PR_sendmsg:
      return check_network_call(tracee, call);
    default:
      return check_file_call(tracee, call);
  }
}

// /proc/PID/environ would show the host's variables, and /proc/PID/root its files.
static int check_host_path(Tracee* tracee, const char* path) {
  if (strncmp(path, "/proc/", 6) != 0) return 0;
  char* end;
  const pid_t process = strtol(path + 6, &end, 10);
  return end == path + 6 || *end != '\0' || is_own(tracee, process) ? 0 : -ENOENT;
}

static void rename_host(Tracee* tracee) {
  static const char name[sizeof((struct utsname*)0)->nodename] = "tfbuild";
  const word_t place = argument(tracee, SYSARG_1) + offsetof(struct utsname, nodename);
  write_data(tracee, place, name, sizeof name);
}

// proot's own is that of whichever process ends last.
static void note_exit(const Tracee* tracee, int status) {
  if (tracee->pid != first_process) return;
  if (WIFEXITED(status)) exit_status = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) exit_status = 128 + WTERMSIG(status);
}

static int on_event(Extension* extension, ExtensionEvent event, intptr_t data, intptr_t more) {
  Tracee* tracee = TRACEE(extension);
  switch (event) {
    case INITIALIZATION:
      extension->filtered_sysnums = kCalls;
      return 0;
    case SYSCALL_ENTER_START:
      return check_call(tracee);
    case SYSCALL_EXIT_END:
      if (get_sysnum(tracee, ORIGINAL) == PR_uname) rename_host(tracee);
      return 0;
    case HOST_PATH:
      return check_host_path(tracee, (const char*)data);
    case NEW_STATUS:
      note_exit(tracee, data);
      return 0;
    default:
      return 0;
  }
}

int __real_launch_process(Tracee* tracee, char* const argv[]);
int __wrap_launch_process(Tracee* tracee, char* const argv[]) {
  int status = initialize_extension(tracee, on_event, "");
  if (status < 0) return status;
  pthread_atfork(NULL, NULL, confine);
  status = __real_launch_process(tracee, argv);
  first_process = tracee->pid;
  return status;
}

int __real_event_loop(void);
int __wrap_event_loop(void) {
  __real_event_loop();
  _exit(exit_status);
}

// The kernel then ends all of the command's processes with proot, even after kill -9.
long __real_ptrace(int request, pid_t process, void* address, long data);
long __wrap_ptrace(int request, pid_t process, void* address, long data) {
  if (request == PTRACE_SETOPTIONS) data |= PTRACE_O_EXITKILL;
  return __real_ptrace(request, process, address, data);
}
