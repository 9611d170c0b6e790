// Finding out which extension modules a compilation defines, and for which CPU.
#pragma once

#include <sys/stat.h>

#include <cctype>
#include <csignal>
#include <set>

#include "words.h"

namespace {

// Empty if the command has no -o.
std::string OutputFile(const Words& arguments) {
  std::string output;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "-o" && i + 1 < arguments.size()) {
      output = arguments[++i];
    } else if (StartsWith(arguments[i], "-o")) {
      output = arguments[i].substr(2);
    }
  }
  return output;
}

std::string DefaultObject(const std::string& source) {
  const std::string name = source.substr(source.rfind('/') + 1);
  return name.substr(0, name.rfind('.')) + ".o";
}

// The flags that may choose instructions, each after a space.
std::string CpuFlags(const Words& command) {
  std::string flags;
  for (const auto& word : command) {
    if (StartsWith(word, "-m") && !HasPrefix({word}, {"-m64", "-mtune=", "-mllvm"})) {
      flags += " " + word;
    }
  }
  return flags;
}

// Going by the names of init functions, which intermediate code for LTO spells out too.
std::set<std::string> ModulesIn(const std::string& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const std::string code = ReadFile(path);
  std::set<std::string> names;
  for (const std::string_view prefix : {"PyInit_", "PyModExport_"}) {
    for (size_t at = code.find(prefix); at != code.npos; at = code.find(prefix, at + 1)) {
      const auto start = code.begin() + at + prefix.size();
      const auto is_in_name = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
      names.emplace(start, std::find_if_not(start, code.end(), is_in_name));
    }
  }
  return names;
}

// Returns the command's exit status, or ends by the signal that ended it.
int Run(const Words& command) {
  const pid_t child = fork();
  if (child == 0) Exec(command);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    perror(command[0].c_str());
    return 1;
  }
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

}  // namespace
