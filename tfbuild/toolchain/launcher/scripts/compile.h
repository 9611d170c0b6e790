// compile COMPILER ARGUMENT...
//
// Runs a compiler or a linker once a core and enough memory are free, and learns what it needed.
// One that is killed runs again alone, since it is the kernel's way of saying that memory ran out.
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

#include <cerrno>
#include <csignal>

#include "cores.h"
#include "memory.h"
#include "offer.h"
#include "words.h"

namespace {

constexpr timeval kSamplePeriod = {0, 200000};

struct Outcome {
  int status = 0;  // as wait gives it
  long peak = 0;   // in MiB
  std::string messages;
};

// Has `wait4` return from time to time.
void InterruptPeriodically() {
  struct sigaction action = {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  const itimerval timer = {kSamplePeriod, kSamplePeriod};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

void StopInterrupting() {
  const itimerval never = {};
  setitimer(ITIMER_REAL, &never, nullptr);
}

// Messages are held back, as the cache would repeat a killed attempt's with the object for good.
Outcome RunAndMeasure(const Words& command) {
  const int messages = AnonymousFile();
  const pid_t child = fork();
  if (child == 0) {
    if (!isatty(STDERR_FILENO)) dup2(messages, STDERR_FILENO);
    // The kernel should kill this, and neither tfbuild nor another program.
    WriteAll(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "1000");
    Exec(command);
  }
  if (child < 0) {
    perror(command[0].c_str());
    exit(1);
  }
  Outcome outcome;
  rusage usage = {};
  InterruptPeriodically();
  while (wait4(child, &outcome.status, 0, &usage) < 0 && errno == EINTR) {
    outcome.peak = std::max(outcome.peak, MemoryOfTree(child));
  }
  StopInterrupting();
  outcome.peak = std::max(outcome.peak, usage.ru_maxrss / 1024 + 1);
  lseek(messages, 0, SEEK_SET);
  outcome.messages = ReadAll(messages);
  return outcome;
}

// A driver outlives the program that it ran, and reports the signal in words of its own.
bool WasKilled(const Outcome& outcome) {
  const int status = outcome.status;
  if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGKILL;
  if (WEXITSTATUS(status) == 0) return false;
  for (const auto sign : {"Killed signal", "Killed\n", "[Killed]", "signal 9"}) {
    if (Contains(outcome.messages, sign)) return true;
  }
  return WEXITSTATUS(status) == 128 + SIGKILL;
}

[[noreturn]] void EndAs(const Outcome& outcome) {
  if (outcome.status == 0) RememberMemory(outcome.peak);
  WriteAll(STDERR_FILENO, outcome.messages);
  if (WIFEXITED(outcome.status)) exit(WEXITSTATUS(outcome.status));
  raise(WTERMSIG(outcome.status));
  exit(128 + WTERMSIG(outcome.status));
}

[[noreturn]] void Compile(const Words& command) {
  signal(SIGCHLD, SIG_DFL);  // a build that ignores it would leave no status to wait for
  mkdir(kNotes.c_str(), 0755);
  const long expected = ExpectedMemory();
  // A worker has taken a core for another's compilation, and hands it back if it fails.
  if (getenv("TFBUILD_HAS_CORE") != nullptr) {
    WaitForMemory(expected);
    EndAs(RunAndMeasure(command));
  }
  const int core = WaitForCoreOrWorker(command, expected);
  const int memory = WaitForMemory(expected);
  const Outcome first = RunAndMeasure(command);
  if (!WasKilled(first)) EndAs(first);
  close(memory);
  close(core);
  const int killed = open("/run/tfbuild/killed", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  WriteAll(killed, Variable("TFBUILD_SUBJECT") + "\n");
  WaitForAllCores();
  EndAs(RunAndMeasure(command));
}

}  // namespace
