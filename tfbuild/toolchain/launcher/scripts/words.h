// Command lines and text, for the launcher and the programs that it starts.
#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace {

using Words = std::vector<std::string>;
using Choices = std::initializer_list<std::string_view>;

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// Empty if it is not set.
std::string Variable(const char* name) {
  const char* value = getenv(name);
  return value == nullptr ? "" : value;
}

bool StartsWith(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

bool Contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

template <typename Container = Choices>
bool IsOneOf(std::string_view word, const Container& choices) {
  return std::find(choices.begin(), choices.end(), word) != choices.end();
}

template <typename Predicate>
std::string First(const Words& words, Predicate matches) {
  auto found = std::find_if(words.begin(), words.end(), matches);
  return found == words.end() ? "" : *found;
}

bool Has(const Words& words, Choices choices) {
  return !First(words, [&](auto& word) { return IsOneOf(word, choices); }).empty();
}

bool HasPrefix(const Words& words, Choices starts) {
  return std::any_of(starts.begin(), starts.end(), [&](auto start) {
    return !First(words, [&](auto& word) { return StartsWith(word, start); }).empty();
  });
}

void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

std::string ReadAll(int descriptor) {
  std::string text;
  char block[65536];
  for (ssize_t count; (count = read(descriptor, block, sizeof block)) > 0;)
    text.append(block, count);
  close(descriptor);
  return text;
}

// Returns whether all of it was written.
bool WriteAll(int descriptor, std::string_view text) {
  for (ssize_t count; !text.empty(); text.remove_prefix(count)) {
    if ((count = write(descriptor, text.data(), text.size())) < 0) return false;
  }
  return true;
}

// It has no name, and passes to child processes. A negative descriptor if there is none.
int AnonymousFile() {
  FILE* file = tmpfile();
  return file == nullptr ? -1 : fileno(file);
}

std::string ReadFile(const std::string& path) { return ReadAll(open(path.c_str(), O_RDONLY)); }

void WriteAtomically(const std::string& path, std::string_view text) {
  std::string temporary = path + ".tmpXXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) return;
  const bool is_whole = WriteAll(file, text);
  if (close(file) != 0 || !is_whole || rename(temporary.c_str(), path.c_str()) != 0) {
    unlink(temporary.c_str());
  }
}

// Empty if there is no such file.
std::string RealPath(const std::string& path) {
  char real[PATH_MAX];
  return realpath(path.c_str(), real) == nullptr ? "" : real;
}

// For a file among the objects. It is as long as their names, which the remote cache goes by.
std::string HashedName(const std::string& key) {
  char name[21];
  snprintf(name, sizeof name, "%020zu", std::hash<std::string>()(key));
  return name;
}

std::string Replaced(std::string text, std::string_view name, const std::string& value) {
  for (size_t at = text.find(name); at != text.npos; at = text.find(name, at + value.size())) {
    text.replace(at, name.size(), value);
  }
  return text;
}

// Each word ends in NUL.
std::string Joined(const Words& words) {
  std::string text;
  for (const auto& word : words) text += word + '\0';
  return text;
}

// A list among others is its length, and then its words.
std::string Encoded(const Words& words) {
  return std::to_string(words.size()) + '\0' + Joined(words);
}

Words Split(const std::string& text) {
  Words words;
  for (size_t start = 0; start < text.size(); start += words.back().size() + 1) {
    words.emplace_back(text.c_str() + start);
  }
  return words;
}

Words ReadWords(const std::string& path) { return Split(ReadFile(path)); }

[[noreturn]] void Exec(const Words& command) {
  std::vector<char*> argv;
  for (const auto& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  execv(argv[0], argv.data());
  perror(argv[0]);
  _exit(127);
}

// Runs a command and adds what it prints to `output`. Returns whether it succeeded.
bool Capture(const Words& command, std::string& output) {
  int ends[2];
  if (pipe(ends) != 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    Exec(command);
  }
  close(ends[1]);
  output += ReadAll(ends[0]);
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace
