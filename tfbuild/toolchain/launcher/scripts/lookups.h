// Proving a hit without the preprocessor.
//
// Its output follows from its command, the paths that it looked for, and the files that it found.
// So a record of those stands for the output, for as long as each path and file is the same.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>

#include "proof.h"
#include "words.h"

namespace {

using Lookups = std::map<std::string, bool>;  // whether each path was there

const std::string kRecords = "/run/ccache/lookups/";
const std::string kAnyPython = "{python}";

// Nothing if there is no list, or if it cannot stand for the output.
std::optional<Lookups> ParseLookups(const std::string& text) {
  Lookups lookups;
  for (const auto& word : Split(text)) {
    if (word == "!") return {};
    const bool is_there = StartsWith(word, "+");
    if (lookups.emplace(word.substr(1), is_there).first->second != is_there) return {};
  }
  if (lookups.empty()) return {};
  return lookups;
}

// Empty if nothing is there. Where links lead counts, as GCC tells files and folders apart by that.
std::string StateOf(const std::string& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0) return "";
  return (S_ISDIR(status.st_mode) ? "folder " : "file ") + RealPath(path);
}

// A file that finds nothing among Python's headers is preprocessed alike for each Python.
std::string ForAnyPython(const std::string& text) {
  static const std::string headers = Variable("TFBUILD_PYTHON_HEADERS");
  return headers.empty() ? text : Replaced(text, headers, kAnyPython);
}

std::string ForThisPython(const std::string& text) {
  static const std::string headers = Variable("TFBUILD_PYTHON_HEADERS");
  return Replaced(text, kAnyPython, headers);
}

std::string KeyOf(const Words& command, bool for_any_python) {
  Words key = {RealPath(".")};
  for (const auto name : {"CCACHE_COMPILERCHECK", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
                          "LANG", "LC_ALL", "LC_CTYPE", "PWD", "SOURCE_DATE_EPOCH"}) {
    key.push_back(getenv(name) == nullptr ? "" : "=" + Variable(name));
  }
  const std::string headers = Variable("TFBUILD_PYTHON_HEADERS");
  for (const auto& word : command) {
    const bool names_headers =
        word == "-I" + headers || (word == headers && key.back() == "-isystem");
    key.push_back(for_any_python && names_headers ? ForAnyPython(word) : word);
  }
  return Encoded(key);
}

// Whether two files are equal and may have `#pragma once`. GCC then goes by their times.
bool HasTwins(const Evidence& evidence) {
  std::map<std::string, std::string> paths;  // by hash
  size_t line = 0;
  for (const auto& file : evidence.files) {
    const size_t end = evidence.hashes.find(' ', line);
    const std::string path = RealPath(file);
    const auto& first = paths.emplace(evidence.hashes.substr(line, end - line), path).first->second;
    if (first != path && Contains(ReadFile(path), "once")) return true;
    line = evidence.hashes.find('\n', end) + 1;
  }
  return false;
}

// A record is its key, the digest, the hashes, the list of files, and that of paths with states.
void Record(const Words& command, const Evidence& evidence, const Lookups& lookups) {
  bool is_for_any_python = true;
  Words states;
  for (const auto& [path, was_there] : lookups) {
    const std::string state = StateOf(path);
    // GCC lists a folder of precompiled headers, which no record shows.
    if (state.empty() == was_there || (was_there && Contains(path, ".gch"))) return;
    if (Contains(path + state, kAnyPython)) return;
    if (Contains(ForAnyPython(state), kAnyPython + "/")) is_for_any_python = false;
    Append(states, {ForAnyPython(path), ForAnyPython(state)});
  }
  if (HasTwins(evidence)) return;
  const std::string key = KeyOf(command, is_for_any_python);
  mkdir(kRecords.c_str(), 0755);
  WriteAtomically(kRecords + HashedName(key), key + Joined({evidence.digest, evidence.hashes}) +
                                                  Encoded(evidence.files) + Encoded(states));
}

std::optional<Evidence> IfStillTrue(const std::string& key) {
  const std::string path = kRecords + HashedName(key);
  const std::string record = ReadFile(path);
  if (!StartsWith(record, key)) return {};
  const Words words = Split(record.substr(key.size()));
  if (words.size() < 4) return {};
  const size_t files_end = 3 + strtoul(words[2].c_str(), nullptr, 10);
  if (files_end < 3 || files_end >= words.size()) return {};
  if (words[files_end] != std::to_string(words.size() - files_end - 1)) return {};
  for (size_t i = files_end + 1; i + 1 < words.size(); i += 2) {
    if (StateOf(ForThisPython(words[i])) != ForThisPython(words[i + 1])) return {};
  }
  const Evidence evidence = {words[0], words[1], Words(&words[3], &words[files_end])};
  if (HashesOf(evidence.files) != evidence.hashes) return {};
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // for pruning and the remote cache
  return evidence;
}

std::optional<Evidence> Recall(const Words& command) {
  const auto shared = IfStillTrue(KeyOf(command, true));
  return shared ? shared : IfStillTrue(KeyOf(command, false));
}

}  // namespace
