// Stands in for gcc, g++ and nvcc, so that tfbuild's flags, compiler cache and budget of cores
// reach every build system. What varies per build is read from files, which outlast a scrubbed
// environment; where they are absent, this is the plain devtoolset compiler.
#include <sys/file.h>

#include "words.h"

namespace {

const std::string kStep = "/run/tfbuild/";
const std::string kJobs = "/run/jobs/";
const char kNested[] = "TFBUILD_LAUNCHED";

// A list that tfbuild wrote for this step; each word ends in NUL.
Words Setting(const std::string& name) {
  const std::string text = ReadFile(kStep + name);
  Words words;
  for (size_t start = 0; start < text.size(); start += words.back().size() + 1) {
    words.emplace_back(text.c_str() + start);
  }
  return words;
}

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

// Tells tfbuild which CPU levels and archives were used.
void Trace(const Words& arguments) {
  std::string lines;
  for (const auto& word : arguments) {
    const bool archive = word.size() > 2 && word.substr(word.size() - 2) == ".a";
    if (archive || HasPrefix({word}, {"-l", "-march=", "-mcpu="})) lines += word + "\n";
  }
  const int file = open((kStep + "trace").c_str(), O_WRONLY | O_APPEND);
  if (file >= 0 && write(file, lines.data(), lines.size()) < 0) perror("tfbuild: trace");
  close(file);
}

void RefuseNativeCpu(const Words& arguments) {
  const std::string flag = First(arguments, [](auto& word) {
    return HasPrefix({word}, {"-march=native", "-mcpu=native", "-mtune=native", "-arch=native"});
  });
  if (flag.empty() || !Exists(kStep + "portable")) return;
  fprintf(stderr, "tfbuild: error: %s would tie the wheel to this machine's CPU\n", flag.c_str());
  exit(1);
}

std::string SourceFile(const Words& arguments) {
  return First(arguments, [](const std::string& word) {
    const size_t dot = word.rfind('.');
    return dot != word.npos && word[0] != '-' &&
           IsOneOf(word.substr(dot), {".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".S"});
  });
}

bool Links(const Words& arguments) {
  const bool has_input = HasPrefix(arguments, {"-Wl,", "-l"}) || Has(arguments, {"-"}) ||
                         !First(arguments, [](auto& word) { return word[0] != '-'; }).empty();
  return has_input && !Has(arguments, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}) &&
         !Has(arguments, {"c-header", "c++-header", "-xc-header", "-xc++-header"});
}

Words GccCommand(const std::string& name, const Words& arguments) {
  Words command = {TOOL_PREFIX + std::string(Contains(name, "++") ? "g++" : "gcc")};
  const bool links = Links(arguments);
  if (OLD_STRING_ABI) command.push_back("-D_GLIBCXX_USE_CXX11_ABI=0");
  // First, or another prefix's libstdc++ wins in silence.
  if (links) Append(command, {"-L/opt/devtoolset/lib", "-Wl,-rpath-link,/opt/devtoolset/lib"});
  Append(command, arguments);
  for (const std::string prefix : {"/usr/local", "/opt/libraries"}) {
    if (Exists(prefix + "/include")) Append(command, {"-isystem", prefix + "/include"});
    for (const auto& folder : {prefix + "/lib", prefix + "/lib64"}) {
      if (!links || !Exists(folder)) continue;
      Append(command, {"-L" + folder, "-Wl,-rpath," + folder, "-Wl,-rpath-link," + folder});
    }
  }
  // Programs that the build runs find libgomp here. Repair removes such rpaths.
  if (links && Exists(GCC_LIB "/libgomp.so.1")) command.push_back("-Wl,-rpath," GCC_LIB);
  // The linker looks for a library's own needs only here and in the sysroot.
  if (links) command.push_back("-Wl,-rpath-link," GCC_LIB ":" GCC_LIB "/../../..");
  if (HasPrefix(arguments, {"-flto"}) && !HasPrefix(arguments, {"-frandom-seed"})) {
    command.push_back("-frandom-seed=tfbuild" + SourceFile(arguments));
  }
  Append(command, Setting("copt"));
  if (links) Append(command, Setting("linkopt"));
  return command;
}

Words NvccCommand(const Words& arguments) {
  Words command = {"/opt/cuda/real/nvcc"};
  Append(command, arguments);
  if (!HasPrefix(arguments, {"-arch", "--gpu-architecture", "-gencode", "--generate-code"}) &&
      !Has(arguments, {"-ptx", "--ptx", "-cubin", "--cubin"})) {
    Append(command, Setting("cuda-arch"));
  }
  return command;
}

bool IncludesPython(const Words& command) {
  if (First(command, [](auto& word) { return Contains(word, "/include/python3"); }).empty()) {
    return false;
  }
  Words probe;
  for (size_t i = 0; i < command.size(); ++i) {
    if (IsOneOf(command[i], {"-o", "-MF", "-MT", "-MQ"})) {
      ++i;
    } else if (!IsOneOf(command[i], {"-MD", "-MMD", "-MP"})) {
      probe.push_back(command[i] == "-c" ? "-M" : command[i]);
    }
  }
  std::string headers;
  Capture(probe, headers, /*with_errors=*/true);
  return Contains(headers, "/Python.h");
}

// When another Python's build is compiling the same file to the same object, waiting for it turns
// this compilation into a cache hit. Locks pass to the compiler, and end with it.
void WaitForTwin(const Words& command, const std::string& source) {
  char* path = realpath(source.c_str(), nullptr);
  if (path == nullptr) return;
  const size_t key = std::hash<std::string>()(TOOL_PREFIX + std::string(path));
  free(path);
  const std::string name = kJobs + "twins/" + std::to_string(key);
  const int lock = open(name.c_str(), O_CREAT | O_RDWR, 0644);
  if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0 || Exists(name + "-differs")) return;
  if (Exists(name + "-same") || !IncludesPython(command)) {
    close(creat((name + "-same").c_str(), 0644));
    flock(lock, LOCK_EX);
  } else {
    close(creat((name + "-differs").c_str(), 0644));
  }
}

// Takes one of the run's cores. Only the head of the queue polls.
void WaitForCore() {
  const int queue = open((kJobs + "queue").c_str(), O_RDONLY | O_CLOEXEC);
  if (queue < 0) return;
  flock(queue, LOCK_EX);
  for (int number = 0;; ++number) {
    const int core = open((kJobs + "core-" + std::to_string(number)).c_str(), O_RDONLY);
    if (core < 0) {
      number = -1;
      usleep(2000);
    } else if (flock(core, LOCK_EX | LOCK_NB) == 0) {
      return;
    } else {
      close(core);
    }
  }
}

// Whether the object depends on a file or a variable that neither the command line nor the
// preprocessor shows: a plugin, a profile, another assembler.
bool HasHiddenInputs(const Words& command) {
  for (const char* name : {"COMPILER_PATH", "GCC_EXEC_PREFIX", "NVCC_APPEND_FLAGS",
                           "NVCC_PREPEND_FLAGS", "NVCC_CCBIN"}) {
    if (getenv(name) != nullptr) return true;
  }
  const Choices flags = {"-fplugin",       "-specs",
                         "-wrapper",       "-fprofile-use",
                         "-fauto-profile", "-fbranch-probabilities",
                         "-fmodule",       ",@",
                         "-fpreprocessed"};
  for (const auto& word : command) {
    if (std::any_of(flags.begin(), flags.end(), [&](auto flag) { return Contains(word, flag); })) {
      return true;
    }
  }
  // ccache preprocesses only C and its kin, so any other source would go unchecked.
  const bool is_unprocessed =
      Has(command, {"assembler", "-xassembler"}) ||
      !First(command, [](auto& word) { return Contains(word, "cpp-output"); }).empty();
  return is_unprocessed || SourceFile(command).empty() || HasPrefix(command, {"-B", "@"});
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

void UseCache(const std::string& name, Words& command) {
  const Words variables = Setting(name == "nvcc" ? "ccache-nvcc" : "ccache");
  if (variables.empty() || HasHiddenInputs(command)) return;
  WaitForTwin(command, SourceFile(command));
  ForgetCcacheVariables();
  for (size_t i = 0; i + 1 < variables.size(); i += 2) {
    setenv(variables[i].c_str(), variables[i + 1].c_str(), 1);
  }
  command.insert(command.begin(), "/opt/tools/bin/ccache");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string called = argv[0];
  const std::string name = called.substr(called.rfind('/') + 1);
  Words arguments(argv + 1, argv + argc);
  RedirectPaths(arguments);
  Words command = name == "nvcc" ? NvccCommand(arguments) : GccCommand(name, arguments);
  RefuseNativeCpu(command);
  Trace(command);
  // nvcc calls gcc, which must not wait for a second core.
  if (getenv(kNested) == nullptr) {
    setenv(kNested, "1", 1);
    const bool compiles = Has(arguments, {"-c", "-dc"});
    if (compiles) UseCache(name, command);
    // A compiler that reads a pipe may be waiting for the one that fills it.
    if ((compiles || Links(arguments)) && !Has(arguments, {"-"})) WaitForCore();
  }
  Exec(command);
}
