// One program under several names, as that compiles in a third of the time.
#include "compile.h"
#include "launch.h"
#include "preprocess.h"

int main(int argc, char** argv) {
  const std::string path = argv[0];
  const Words arguments(argv + 1, argv + argc);
  if (path == "/opt/launcher/preprocess") return PrintDigest(arguments);
  if (path == kCompile) Compile(arguments);
  Launch(path.substr(path.rfind('/') + 1), arguments);
}
