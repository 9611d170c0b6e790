// The run's cores. Each is a lock file, which passes to the compiler and is free when that ends.
#pragma once

#include <sys/file.h>

#include "words.h"

namespace {

const std::string kJobs = "/run/jobs/";

// A negative descriptor if there is no such file.
int OpenLock(const std::string& name) { return open((kJobs + name).c_str(), O_RDONLY); }

// Locks one of the files POOL-0, POOL-1 and so on. A negative descriptor if all are taken.
int TakeIfFree(const std::string& pool) {
  for (int number = 0;; ++number) {
    const int lock = OpenLock(pool + "-" + std::to_string(number));
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0) return lock;
    close(lock);
  }
}

// Only the head of the queue polls.
int WaitFor(const std::string& pool, const std::string& queue_name) {
  const int queue = OpenLock(queue_name);
  flock(queue, LOCK_EX);
  int lock;
  while ((lock = TakeIfFree(pool)) < 0) usleep(2000);
  close(queue);
  return lock;
}

int WaitForCore() { return WaitFor("core", "queue"); }

// A negative descriptor if none is free, or if others are in the queue.
int CoreIfFree() {
  const int queue = OpenLock("queue");
  const int core = flock(queue, LOCK_EX | LOCK_NB) == 0 ? TakeIfFree("core") : -1;
  close(queue);
  return core;
}

// Waits for every compiler and test to end. None starts until this process has ended.
void WaitForAllCores() {
  flock(OpenLock("queue"), LOCK_EX);
  for (int number = 0;; ++number) {
    const int core = OpenLock("core-" + std::to_string(number));
    if (core < 0) return;
    flock(core, LOCK_EX);
  }
}

}  // namespace
