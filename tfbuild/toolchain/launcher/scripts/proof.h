// What the preprocessor found out about a compilation, handed on to the program that runs it.
// Another machine may compile it only if its own preprocessor arrives at the same digest.
#pragma once

#include "words.h"

namespace {

const std::string kOffers = "/run/offers/socket";  // only there on a cluster
const char kProof[] = "TFBUILD_PROOF";             // the descriptor of a file
const char kHasher[] = "/opt/tools/bin/b2sum";

struct Evidence {
  std::string digest;  // of the preprocessed text and `hashes`
  std::string hashes;  // a line for each file
  Words files;         // those that it found, but for the compiler's own
};

// Empty if a file cannot be read.
std::string HashesOf(const Words& files) {
  Words command = {kHasher, "--"};
  Append(command, files);
  std::string hashes;
  return !files.empty() && Capture(command, hashes) ? hashes : "";
}

// Empty if that fails. It replaces this process's standard input.
std::string DigestOf(const std::string& text) {
  const int file = AnonymousFile();
  if (!WriteAll(file, text) || lseek(file, 0, SEEK_SET) != 0) return "";
  std::string digest;
  return dup2(file, STDIN_FILENO) >= 0 && Capture({kHasher}, digest) ? digest.substr(0, 128) : "";
}

int ProofFile() { return getenv(kProof) == nullptr ? -1 : atoi(getenv(kProof)); }

// The digest, then the lists of the preprocessor's command and of the files.
void WriteProof(const Words& command, const Evidence& evidence) {
  if (ProofFile() < 0) return;
  WriteAll(ProofFile(), evidence.digest + '\0' + Encoded(command) + Encoded(evidence.files));
}

// Empty if the compilation may read what no preprocessor shows.
std::string ReadProof() { return lseek(ProofFile(), 0, SEEK_SET) == 0 ? ReadAll(ProofFile()) : ""; }

}  // namespace
