// Offering a compilation to a cluster while it waits for a core here.
// tfbuild/cluster/worker/offers.py is the other end.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "cores.h"
#include "proof.h"
#include "words.h"

namespace {

constexpr int kPollMilliseconds = 20;

// A negative descriptor if the compilation cannot be offered.
int Offer(const Words& command, long memory) {
  const std::string proof = ReadProof();
  char folder[4096];
  if (proof.empty() || getcwd(folder, sizeof folder) == nullptr) return -1;
  sockaddr_un address = {AF_UNIX, {}};
  kOffers.copy(address.sun_path, sizeof address.sun_path - 1);
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(connection, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return -1;
  Words variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  const std::string offer =
      Encoded({folder, std::to_string(memory)}) + Encoded(command) + Encoded(variables) + proof;
  const std::string message = std::to_string(offer.size()) + "\n" + offer;
  send(connection, message.data(), message.size(), MSG_NOSIGNAL);
  return connection;
}

// A worker has asked for the compilation. It answers "+" and the compiler's messages once the
// outputs are in place, and otherwise nothing.
bool LetWorkerCompile(int connection) {
  char request;
  if (read(connection, &request, 1) != 1 || send(connection, "+", 1, MSG_NOSIGNAL) != 1)
    return false;
  const std::string answer = ReadAll(connection);
  if (answer.empty()) return false;
  WriteAll(STDERR_FILENO, answer.substr(1));
  return true;
}

// Returns a core of this machine, or exits once another machine has done the work.
int WaitForCoreOrWorker(const Words& command, long memory) {
  int core = CoreIfFree();
  if (core >= 0) return core;
  const int connection = Offer(command, memory);
  if (connection < 0) return WaitForCore();
  for (pollfd asked = {connection, POLLIN, 0}; poll(&asked, 1, kPollMilliseconds) == 0;) {
    if ((core = CoreIfFree()) >= 0) {
      close(connection);
      return core;
    }
  }
  if (LetWorkerCompile(connection)) exit(0);
  return WaitForCore();
}

}  // namespace
