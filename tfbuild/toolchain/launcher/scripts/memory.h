// The run's memory: what a command is expected to need, reserving that, and measuring it.
// All amounts are in MiB.
#pragma once

#include <glob.h>

#include "cores.h"
#include "words.h"

namespace {

// Among the project's objects, so the notes last as long as those, and travel with them.
const std::string kNotes = "/run/ccache/memory/";
constexpr long kRange = 1L << 24;  // of bytes in the lock file, for one reservation

long NumberIn(const std::string& path) { return std::max(0L, atol(ReadFile(path).c_str())); }

// The launcher names two notes: one for this very command, and one for its compiler.
std::string Note(const char* variable) {
  const std::string name = Variable(variable);
  return name.empty() ? "" : kNotes + name;
}

long ExpectedMemory() {
  const long measured = NumberIn(Note("TFBUILD_MEMORY_NOTE"));
  if (measured > 0) return measured + measured / 10;
  const long guess = atol(Variable("TFBUILD_MEMORY_GUESS").c_str());
  return std::max({1L, guess, NumberIn(Note("TFBUILD_COMPILER_NOTE"))});
}

void WriteNote(const std::string& path, long amount) {
  if (!path.empty()) WriteAtomically(path, std::to_string(amount));
}

// The compiler's note follows its largest recent commands, so one giant does not slow all others.
void RememberMemory(long peak) {
  WriteNote(Note("TFBUILD_MEMORY_NOTE"), peak);
  const std::string of_compiler = Note("TFBUILD_COMPILER_NOTE");
  WriteNote(of_compiler, std::max(peak, NumberIn(of_compiler) * 3 / 4));
}

long ReservedIn(int file, long range) {
  struct flock found = {F_WRLCK, SEEK_SET, range * kRange, kRange, 0};
  return fcntl(file, F_GETLK, &found) == 0 && found.l_type != F_UNLCK ? found.l_len : 0;
}

// A reservation is a lock on as many bytes as it has MiB, so it ends with its process. Each
// belongs to the holder of a core. A command that needs more than the budget gets all of it.
int WaitForMemory(long wanted) {
  const long budget = std::clamp(NumberIn(kJobs + "memory"), 1L, kRange);
  const long amount = std::min(wanted, budget);
  const int file = OpenLock("memory");
  const int queue = OpenLock("memory-queue");
  const long cores = NumberIn(kJobs + "cores");
  flock(queue, LOCK_EX);
  for (;; usleep(10000)) {
    long reserved = 0;
    long free_range = -1;
    for (long range = 0; range < cores; ++range) {
      const long held = ReservedIn(file, range);
      reserved += held;
      if (held == 0) free_range = range;
    }
    if (free_range >= 0 && reserved + amount <= budget) {
      struct flock reservation = {F_RDLCK, SEEK_SET, free_range * kRange, amount, 0};
      fcntl(file, F_SETLK, &reservation);
      close(queue);
      return file;
    }
  }
}

// What a process and its descendants hold now. nvcc and LTO run several compilers at once.
long MemoryOfTree(long pid) {
  const std::string folder = "/proc/" + std::to_string(pid);
  long pages = 0;
  sscanf(ReadFile(folder + "/statm").c_str(), "%*s %ld", &pages);
  long total = pages * sysconf(_SC_PAGESIZE) >> 20;
  glob_t lists = {};
  glob((folder + "/task/*/children").c_str(), 0, nullptr, &lists);
  for (size_t i = 0; i < lists.gl_pathc; ++i) {
    std::string children = ReadFile(lists.gl_pathv[i]);
    char* rest = children.data();
    while (const long child = strtol(rest, &rest, 10)) total += MemoryOfTree(child);
  }
  globfree(&lists);
  return total;
}

}  // namespace
