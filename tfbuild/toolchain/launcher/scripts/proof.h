// What the preprocessor found out about a compilation, handed on to the program that runs it.
// Another machine may compile it only if its own preprocessor arrives at the same proof.
#pragma once

#include "words.h"

namespace {

const std::string kOffers = "/run/offers/socket";  // only there on a cluster
const char kProof[] = "TFBUILD_PROOF";             // the descriptor of a file

std::string Joined(const Words& words) {
  std::string text;
  for (const auto& word : words) text += word + '\0';
  return text;
}

// A list is its length, and then its words. Each of those ends in NUL.
std::string Encoded(const Words& words) {
  return std::to_string(words.size()) + '\0' + Joined(words);
}

int ProofFile() { return getenv(kProof) == nullptr ? -1 : atoi(getenv(kProof)); }

// A digest, then the lists of the preprocessor's command and of the files that it read.
void WriteProof(const Words& command, const std::string& text, const Words& files) {
  if (ProofFile() < 0) return;
  const size_t digest = std::hash<std::string>()(text + Joined(files));
  WriteAll(ProofFile(), std::to_string(digest) + '\0' + Encoded(command) + Encoded(files));
}

// Empty if the compilation may read what no preprocessor shows.
std::string ReadProof() { return lseek(ProofFile(), 0, SEEK_SET) == 0 ? ReadAll(ProofFile()) : ""; }

}  // namespace
