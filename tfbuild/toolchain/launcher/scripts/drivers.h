// The compilers behind the launcher, as drivers.py describes them.
#pragma once

#include <fnmatch.h>

#include "words.h"

namespace {

struct Flags {
  Words words, if_given, unless_given, if_set;
  std::string setting, if_exists, if_missing, answer, refusal;
  bool when_linking = false;
};

struct Driver {
  std::string name, called, program, cache, memory;
  std::vector<Flags> before, after;
};

// One compiler can run another, so what any of them says of sources and inputs holds for all.
struct Drivers {
  std::vector<Driver> all;
  Words sources, compile_flags, hidden_variables, hidden_flags;
};

bool Matches(const std::string& pattern, const std::string& word) {
  return fnmatch(pattern.c_str(), word.c_str(), 0) == 0;
}

// The file has keys and values in turn. A key belongs to the driver or the flags last begun.
Drivers ReadDrivers() {
  const Words entries = ReadWords("/opt/compilers/drivers");
  Drivers drivers;
  Flags* flags = nullptr;
  for (size_t i = 0; i + 1 < entries.size(); i += 2) {
    const std::string &key = entries[i], &value = entries[i + 1];
    if (key == "driver") drivers.all.emplace_back().name = value;
    Driver& driver = drivers.all.back();
    if (key == "called") driver.called = value;
    if (key == "program") driver.program = value;
    if (key == "cache") driver.cache = value;
    if (key == "memory") driver.memory = value;
    if (key == "source") drivers.sources.push_back(value);
    if (key == "compile_flag") drivers.compile_flags.push_back(value);
    if (key == "hidden_variable") drivers.hidden_variables.push_back(value);
    if (key == "hidden_flag") drivers.hidden_flags.push_back(value);
    if (key == "before") flags = &driver.before.emplace_back();
    if (key == "after") flags = &driver.after.emplace_back();
    if (key == "word") flags->words.push_back(value);
    if (key == "if_given") flags->if_given.push_back(value);
    if (key == "unless_given") flags->unless_given.push_back(value);
    if (key == "if_set") flags->if_set.push_back(value);
    if (key == "setting") flags->setting = value;
    if (key == "if_exists") flags->if_exists = value;
    if (key == "if_missing") flags->if_missing = value;
    if (key == "answer") flags->answer = value;
    if (key == "refusal") flags->refusal = value;
    if (key == "when_linking") flags->when_linking = true;
  }
  return drivers;
}

const Driver& DriverCalled(const Drivers& drivers, const std::string& name) {
  for (const auto& driver : drivers.all) {
    if (Matches(driver.called, name)) return driver;
  }
  fprintf(stderr, "tfbuild: error: this root has no compiler named %s\n", name.c_str());
  exit(127);
}

}  // namespace
