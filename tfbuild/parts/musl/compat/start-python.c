// Starts, under the emulator, the Python that this file is named after. A script could do that
// too, but installers tell the C library by the loader that sys.executable names.
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  char own[PATH_MAX] = "", interpreter[PATH_MAX];
  if (readlink("/proc/self/exe", own, sizeof own - 1) < 0) return 127;
  snprintf(interpreter, sizeof interpreter, "/opt/python%s/bin/interpreter", strrchr(own, '/'));
  char* words[argc + 3];
  words[0] = "/opt/emulator/emulate";
  words[1] = argv[0];
  words[2] = interpreter;
  memcpy(words + 3, argv + 1, argc * sizeof *argv);
  execv(words[0], words);
  perror(words[0]);
  return 127;
}
