// Stands in for every compiler, so that tfbuild's flags, compiler cache and budget of cores reach
// every build system. What varies per build is read from files, which outlast a scrubbed
// environment; where they are absent, it adds only the driver's own flags.
#pragma once

#include <glob.h>
#include <sys/file.h>

#include <cerrno>

#include "cores.h"
#include "drivers.h"
#include "modules.h"
#include "proof.h"
#include "words.h"

namespace {

const std::string kStep = "/run/tfbuild/";
const char kCompile[] = "/opt/launcher/compile";
const char kNested[] = "TFBUILD_LAUNCHED";
constexpr char kProotRealpath[] = "/run/proot/realpath.so";  // only there under proot

// A list that tfbuild wrote for this step.
Words Setting(const std::string& name) { return ReadWords(kStep + name); }

// In a cross build, headers and libraries come from the target's Python and wheels.
void RedirectPaths(Words& arguments) {
  const Words pairs = Setting("redirects");
  for (auto& word : arguments) {
    for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
      const size_t at = word.find(pairs[i]);
      if (at == word.npos) continue;
      const std::string moved = pairs[i + 1] + word.substr(at + pairs[i].size());
      if (Exists(moved)) word = word.substr(0, at) + moved;
    }
  }
}

// For a build whose symbols are wanted: leaves out the flags that have the linker strip them.
void KeepSymbols(Words& arguments) {
  if (!Exists(kStep + "keep-symbols")) return;
  Words kept;
  for (const auto& word : arguments) {
    if (!IsOneOf(word, {"-s", "-Wl,-s", "-Wl,-S", "-Wl,-x", "-Wl,--strip-all", "-Wl,-strip-all",
                        "-Wl,--strip-debug"})) {
      kept.push_back(word);
    } else if (!kept.empty() && StartsWith(kept.back(), "-X")) {
      kept.pop_back();  // the -Xlinker that passed it on
    }
  }
  arguments = kept;
}

void AddToTrace(const std::string& lines) {
  const int file = open((kStep + "trace").c_str(), O_WRONLY | O_APPEND);
  if (file >= 0 && write(file, lines.data(), lines.size()) < 0) perror("tfbuild: trace");
  close(file);
}

// Tells tfbuild which CPU levels, archives and headers were used, and which shared objects were
// made.
void Trace(const Words& arguments) {
  const std::string output = OutputFile(arguments);
  std::string lines = Matches("*.so", output) ? "made " + output + "\n" : "";
  for (const auto& word : arguments) {
    if (Contains(word, "/include/python3")) lines += "python-headers\n";
    const bool archive = word.size() > 2 && word.substr(word.size() - 2) == ".a";
    if (archive || HasPrefix({word}, {"-l", "-static-lib", "-march=", "-mcpu="})) {
      lines += word + "\n";
    }
  }
  AddToTrace(lines);
}

[[noreturn]] void Refuse(const std::string& reason) {
  AddToTrace("refused " + reason + "\n");
  fprintf(stderr, "tfbuild: error: %s\n", reason.c_str());
  exit(1);
}

void RefuseNativeCpu(const Words& arguments) {
  const std::string flag = First(arguments, [](auto& word) {
    return HasPrefix({word}, {"-march=native", "-mcpu=native", "-mtune=native", "-arch=native"});
  });
  if (flag.empty() || !Exists(kStep + "portable")) return;
  fprintf(stderr, "tfbuild: error: %s would tie the wheel to this machine's CPU\n", flag.c_str());
  exit(1);
}

std::string SourceFile(const Drivers& drivers, const Words& arguments) {
  return First(arguments, [&](const std::string& word) {
    const size_t dot = word.rfind('.');
    return dot != word.npos && word[0] != '-' && IsOneOf(word.substr(dot), drivers.sources);
  });
}

bool AnyMatches(const Words& patterns, const Words& arguments) {
  for (const auto& pattern : patterns) {
    if (!First(arguments, [&](auto& word) { return Matches(pattern, word); }).empty()) return true;
  }
  return false;
}

bool Links(const Words& arguments) {
  const bool has_input = HasPrefix(arguments, {"-Wl,", "-l"}) || Has(arguments, {"-"}) ||
                         !First(arguments, [](auto& word) { return word[0] != '-'; }).empty();
  return has_input && !Has(arguments, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}) &&
         !Has(arguments, {"c-header", "c++-header", "-xc-header", "-xc++-header"});
}

// Empty if no file matches.
std::string FirstFile(const std::string& pattern) {
  glob_t found = {};
  const bool any = glob(pattern.c_str(), 0, nullptr, &found) == 0 && Exists(found.gl_pathv[0]);
  const std::string path = any ? found.gl_pathv[0] : "";
  globfree(&found);
  return path;
}

// A cache's key has the outer compiler's arguments, but not the variables of one that it calls.
bool AnyIsSet(const Words& names) {
  const auto is_set = [](auto& name) { return getenv(name.c_str()) != nullptr; };
  return getenv(kNested) == nullptr && !First(names, is_set).empty();
}

// What the flags add to a call with these arguments; nothing unless all their conditions hold.
Words Added(const Flags& flags, const Words& arguments, const std::string& source) {
  if (flags.when_linking && !Links(arguments)) return {};
  if (!flags.if_given.empty() && !AnyMatches(flags.if_given, arguments)) return {};
  if (AnyMatches(flags.unless_given, arguments)) return {};
  if (!flags.if_set.empty() && !AnyIsSet(flags.if_set)) return {};
  if (!flags.if_missing.empty() && Exists(flags.if_missing)) return {};
  std::string folder;
  if (!flags.if_exists.empty()) {
    const std::string file = FirstFile(flags.if_exists);
    if (file.empty()) return {};
    folder = file.substr(0, file.rfind('/'));
  }
  if (!flags.refusal.empty()) Refuse(flags.refusal);
  if (!flags.answer.empty()) {
    puts(flags.answer.c_str());
    exit(0);
  }
  Words words;
  for (const auto& word : flags.words) {
    words.push_back(Replaced(Replaced(word, "{folder}", folder), "{source}", source));
  }
  if (!flags.setting.empty()) Append(words, Setting(flags.setting));
  return words;
}

Words Command(const Driver& driver, const Words& arguments, const std::string& source) {
  Words command = {driver.program};
  for (const auto& flags : driver.before) Append(command, Added(flags, arguments, source));
  Append(command, arguments);
  for (const auto& flags : driver.after) Append(command, Added(flags, arguments, source));
  return command;
}

// When another Python's build is compiling the same file to the same object, waiting for it turns
// this compilation into a cache hit. Locks pass to the compiler, and end with it. The twin's
// preprocessor makes the file `differs` if it finds that no object can be shared.
void WaitForTwin(const Words& command, const std::string& source) {
  const std::string path = RealPath(source);
  if (path.empty()) return;
  const std::string name = kJobs + "twins/" + HashedName(command[0] + path);
  const std::string differs = name + "-differs";
  setenv("TFBUILD_TWIN_DIFFERS", differs.c_str(), 1);
  const int lock = open(name.c_str(), O_CREAT | O_RDWR, 0644);
  if (lock < 0) return;
  while (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !Exists(differs)) {
    usleep(5000);
  }
}

// Whether the object depends on a file or a variable that neither the command line nor the
// preprocessor shows: a plugin, a profile, another assembler.
bool HasHiddenInputs(const Drivers& drivers, const Words& command) {
  for (const auto& name : drivers.hidden_variables) {
    if (getenv(name.c_str()) != nullptr) return true;
  }
  for (const auto& flag : drivers.hidden_flags) {
    if (!First(command, [&](auto& word) { return Contains(word, flag); }).empty()) return true;
  }
  // A cache checks only its drivers' kinds of source, so any other would go unchecked.
  const bool is_unprocessed =
      Has(command, {"assembler", "-xassembler"}) ||
      !First(command, [](auto& word) { return Contains(word, "cpp-output"); }).empty();
  return is_unprocessed || SourceFile(drivers, command).empty() || HasPrefix(command, {"-B", "@"});
}

// A build's own settings for ccache could make it sloppy.
void ForgetCcacheVariables() {
  Words names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (StartsWith(text, "CCACHE_")) names.emplace_back(text.substr(0, text.find('=')));
  }
  for (const auto& name : names) unsetenv(name.c_str());
}

// Returns whether the command can be cached. The cache then puts kCompile before the compiler.
bool UseCache(const Drivers& drivers, const Driver& driver, Words& command) {
  const Words variables = Setting("ccache-" + driver.name);
  if (variables.empty() || HasHiddenInputs(drivers, command)) return false;
  WaitForTwin(command, SourceFile(drivers, command));
  ForgetCcacheVariables();
  for (size_t i = 0; i + 1 < variables.size(); i += 2) {
    setenv(variables[i].c_str(), variables[i + 1].c_str(), 1);
  }
  if (Exists(kOffers)) setenv(kProof, std::to_string(AnonymousFile()).c_str(), 1);
  command.insert(command.begin(), driver.cache);
  return true;
}

// Tells kCompile which file this is about, and so where to note the memory that it takes.
void NameNotes(const Driver& driver, const std::string& source, const Words& arguments) {
  const std::string subject = source.empty() ? OutputFile(arguments) : RealPath(source);
  const std::string work = driver.program + (Links(arguments) ? " links " : " compiles ");
  setenv("TFBUILD_SUBJECT", subject.c_str(), 1);
  setenv("TFBUILD_MEMORY_NOTE", HashedName(work + subject).c_str(), 1);
  setenv("TFBUILD_COMPILER_NOTE", HashedName(work).c_str(), 1);
  setenv("TFBUILD_MEMORY_GUESS", driver.memory.c_str(), 1);
}

// Runs a compilation that has flags for a CPU, and tells tfbuild which modules begin in that code.
[[noreturn]] void ExecAndTraceModules(const Words& command, const std::string& cpu_flags,
                                      const std::string& output) {
  const int status = Run(command);
  if (status == 0) {
    for (const auto& name : ModulesIn(output)) AddToTrace("cpu " + name + cpu_flags + "\n");
  }
  exit(status);
}

[[noreturn]] void Launch(const std::string& name, Words arguments) {
  const Drivers drivers = ReadDrivers();
  const Driver& driver = DriverCalled(drivers, name);
  RedirectPaths(arguments);
  KeepSymbols(arguments);
  const std::string source = SourceFile(drivers, arguments);
  Words command = Command(driver, arguments, source);
  RefuseNativeCpu(command);
  Trace(command);
  // One compiler can call another, which must not wait for a second core.
  if (getenv(kNested) == nullptr) {
    setenv(kNested, "1", 1);
    if (access(kProotRealpath, R_OK) == 0) setenv("LD_PRELOAD", kProotRealpath, 0);
    const bool compiles = AnyMatches(drivers.compile_flags, arguments);
    // A compiler that reads a pipe may be waiting for the one that fills it.
    if ((compiles || Links(arguments)) && !Has(arguments, {"-"}) && Exists(kJobs + "queue")) {
      NameNotes(driver, source, arguments);
      if (!(compiles && UseCache(drivers, driver, command))) {
        command.insert(command.begin(), kCompile);
      }
    }
    const std::string cpu_flags = CpuFlags(command);
    if ((compiles || Links(arguments)) && !source.empty() && !cpu_flags.empty()) {
      const std::string output = OutputFile(arguments);
      ExecAndTraceModules(command, cpu_flags, output.empty() ? DefaultObject(source) : output);
    }
  }
  Exec(command);
}

}  // namespace
