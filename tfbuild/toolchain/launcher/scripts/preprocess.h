// preprocess COMPILER ARGUMENT... -E SOURCE
//
// ccache keys an object on the digest that this prints. Preprocessed text shows which headers were
// found, but not their spacing, which debug information records; so each file's hash goes in too.
// Where even that would not prove a hit, this fails, and ccache compiles without the cache.
#pragma once

#include <sys/stat.h>

#include <cctype>
#include <set>

#include "cores.h"
#include "lookups.h"
#include "proof.h"
#include "words.h"

namespace {

using Files = std::set<std::string>;

// The compiler's own folders are in ccache's key already. Each ends in "/:" in the list.
bool IsKeyed(const std::string& path) {
  static const std::string folders = Variable("TFBUILD_KEYED_FOLDERS");
  for (size_t start = 0, end; (end = folders.find(':', start)) != folders.npos; start = end + 1) {
    if (StartsWith(path, folders.substr(start, end - start))) return true;
  }
  return false;
}

void Add(Files& files, const std::string& path) {
  struct stat status;
  if (IsKeyed(path) || files.count(path)) return;
  if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) files.insert(path);
}

bool IsLineMarker(std::string_view line) {
  return StartsWith(line, "# ") && line.size() > 2 && std::isdigit(line[2]);
}

template <typename Visit>
void ForEachLine(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size() - 1);
    visit(text.substr(0, end + 1));
    text.remove_prefix(end + 1);
  }
}

Files FilesInLineMarkers(std::string_view text) {
  Files files;
  ForEachLine(text, [&](std::string_view line) {
    if (!IsLineMarker(line) || !Contains(line, "\"")) return;
    std::string path;
    for (size_t i = line.find('"') + 1; i < line.size() && line[i] != '"'; ++i) {
      if (line[i] == '\\' && i + 1 < line.size()) ++i;
      path += line[i];
    }
    Add(files, path);
  });
  return files;
}

void AddPrerequisites(Files& files, const std::string& rule) {
  std::string path;
  for (size_t i = 0; i < rule.size(); ++i) {
    if (rule[i] == '\\' && (rule[i + 1] == ' ' || rule[i + 1] == '#')) {
      path += rule[++i];
    } else if (rule[i] == ' ' || rule[i] == '\n') {
      Add(files, path);
      path.clear();
    } else {
      path += rule[i];
    }
  }
}

// Quotes and spaces are passed over, as macros piece such directives together from strings.
bool AssemblerReadsFiles(std::string_view text) {
  std::string joined;
  joined.reserve(text.size());
  ForEachLine(text, [&](std::string_view line) {
    if (IsLineMarker(line)) return;
    for (const char letter : line) {
      if (letter > ' ' && letter != '"') joined += letter | 0x20;  // lower case
    }
  });
  return Contains(joined, ".include") || Contains(joined, ".incbin");
}

// -E shows only one of a compiler's passes, so the files and macros of the others are added.
bool AddOtherPasses(Words command, Files& files, std::string& text) {
  for (const auto& word : command) text += "// " + word + "\n";
  std::replace(command.begin(), command.end(), std::string("-E"), std::string("-M"));
  std::string rule;
  if (!Capture(command, rule)) return false;
  AddPrerequisites(files, rule);
  return std::none_of(files.begin(), files.end(), [](const std::string& path) {
    return !StartsWith(path, "/opt/") && AssemblerReadsFiles(ReadFile(path));
  });
}

// Other Pythons' builds then stop waiting for this object.
void ReleaseTwins() { close(creat(Variable("TFBUILD_TWIN_DIFFERS").c_str(), 0644)); }

// On a cluster it has locks of its own, as all workers would idle while it waited for a compiler.
void WaitForTurn() {
  if (Exists(kOffers)) {
    WaitFor("preprocessor", "preprocessor-queue");
  } else if (getenv("TFBUILD_HAS_CORE") == nullptr) {
    WaitForCore();
  }
}

// Returns the file in which GCC will note what it looks for. Other compilers leave it empty.
int WatchLookups() {
  const int file = AnonymousFile();
  setenv("TFBUILD_LOOKUPS", std::to_string(file).c_str(), 1);
  setenv("LD_PRELOAD", (Variable("LD_PRELOAD") + " /opt/launcher/lookups.so").c_str(), 1);
  return file;
}

// Without those that are the same wherever the compiler is. Nothing unless it has all `files`.
std::optional<Lookups> ReadLookups(int file, const Files& files) {
  lseek(file, 0, SEEK_SET);
  const auto all = ParseLookups(ReadAll(file));
  if (!all) return {};
  std::set<std::string> found;
  Lookups lookups;
  for (const auto& [path, was_there] : *all) {
    if (IsKeyed(path) || StartsWith(path, "/dev/urandom") || StartsWith(path, "/proc/meminfo"))
      continue;
    lookups.emplace(path, was_there);
    if (was_there) found.insert(RealPath(path));
  }
  const auto is_found = [&](auto& path) { return found.count(RealPath(path)) > 0; };
  if (!std::all_of(files.begin(), files.end(), is_found)) return {};
  return lookups;
}

// Runs the preprocessor. Nothing if even that cannot prove a hit.
std::optional<Evidence> Preprocess(const Words& given, bool keeps_records) {
  WaitForTurn();
  Words command = given;
  const bool has_passes = Variable("TFBUILD_SEVERAL_PASSES") == "1";
  if (!has_passes) command.push_back("-fpch-preprocess");  // names any precompiled header in use
  const int watched = has_passes ? -1 : WatchLookups();
  std::string text;
  if (!Capture(command, text)) return {};
  if (Contains(text, "pch_preprocess") || AssemblerReadsFiles(text)) return {};
  Files files = FilesInLineMarkers(text);
  if (files.empty() || (has_passes && !AddOtherPasses(command, files, text))) return {};
  const auto lookups = ReadLookups(watched, files);
  for (const auto& [path, was_there] : lookups.value_or(Lookups())) {
    if (was_there) Add(files, path);  // such as one that only __has_include asked about
  }
  Evidence evidence;
  evidence.files.assign(files.begin(), files.end());
  evidence.hashes = HashesOf(evidence.files);
  evidence.digest = DigestOf(text + evidence.hashes);
  if (evidence.hashes.empty() || evidence.digest.empty()) return {};
  if (lookups && keeps_records) Record(given, evidence, *lookups);
  return evidence;
}

int PrintDigest(const Words& command) {
  // The compiler says it all again, and ccache would take a recalled hit's silence for a change.
  dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  // Another worker's compilation has no cache.
  const bool keeps_records = getenv("CCACHE_COMPILERCHECK") != nullptr;
  auto evidence = keeps_records ? Recall(command) : std::nullopt;
  if (!evidence) evidence = Preprocess(command, keeps_records);
  if (!evidence || Contains(evidence->hashes, "/Python.h\n")) ReleaseTwins();
  if (!evidence) return 1;
  WriteProof(command, *evidence);
  return WriteAll(STDOUT_FILENO, evidence->digest + "\n") ? 0 : 1;
}

}  // namespace
