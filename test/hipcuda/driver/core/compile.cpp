#include "compile.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "translate.h"

namespace standin {
namespace {

const std::string folder = STANDIN_FOLDER, magic = "stand-in image";

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }
std::string hashOf(const std::string& text) { return std::to_string(std::hash<std::string>()(text)); }

// run reports whether a command succeeded.
bool run(std::vector<std::string> words, const std::string& logPath) {
  std::vector<char*> argv;
  for (auto& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, logPath.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child;
  if (posix_spawnp(&child, argv[0], &files, nullptr, argv.data(), environ) != 0) fatal("cannot run " + words[0]);
  posix_spawn_file_actions_destroy(&files);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
  return status == 0;
}

}  // namespace

std::string Source::image() const { return magic + "\n" + architecture + "\n" + name + "\n" + (contract ? "1" : "") + "\n" + text; }

Source Source::ofImage(const void* image) {
  const char* bytes = static_cast<const char*>(image);
  if (!bytes || strncmp(bytes, magic.c_str(), magic.size()) != 0) fail(Status::InvalidImage);
  std::istringstream lines(bytes + magic.size() + 1);
  Source source;
  std::string contract;
  for (std::string* field : {&source.architecture, &source.name, &contract}) getline(lines, *field);
  getline(lines, source.text, '\0');
  source.contract = !contract.empty();
  return source;
}

std::string Source::object(std::string& log, const std::string& optimizedKernel) const {
  // The width of a warp is a variable, so a vendor's cards share their objects.
  std::string header = architecture.rfind("gfx", 0) == 0 ? "hip.h" : "cuda.h";
  std::string stem = folder + "/kernels/" + hashOf(header + (contract ? "1" : "0") + optimizedKernel + text), path = stem + ".so";
  if (exists(path)) return path;
  int turn = open((stem + ".cpp").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (turn < 0) fatal("cannot write " + stem + ".cpp");
  while (flock(turn, LOCK_EX) < 0 && errno == EINTR) {}
  if (!exists(path)) {
    std::ofstream(stem + ".cpp") << "#line 1 \"" << name << "\"\n" << translate(text, optimizedKernel);
    // A compiler may outlive a process that is killed, so it writes under a name of its own.
    std::string partial = stem + "." + std::to_string(gettid());
    // Only an optimizer contracts, which is how a missing option comes to light.
    if (run({STANDIN_COMPILER, "@" + folder + "/kernel.flags", contract ? "-ffp-contract=fast" : "-ffp-contract=off",
             contract || !optimizedKernel.empty() ? "-O2" : "-O0", optimizedKernel.empty() ? "-fsanitize=alignment" : "-fpeel-loops",
             "-include", folder + "/" + header, stem + ".cpp", "-o", partial}, stem + ".log")) {
      rename(partial.c_str(), path.c_str());
    } else {
      getline(std::ifstream(stem + ".log"), log, '\0');
      path.clear();
    }
  }
  flock(turn, LOCK_UN);
  close(turn);
  return path;
}

Program::Program(const char* text, const char* name, int headers) {
  require(text && headers == 0, "there is no source, or there are headers");
  source.text = text, source.name = name ? name : "default_program";
}

void Program::compile(int count, const char* const* options, const std::string& architectureOption, const std::string& noContraction) {
  for (std::string option : std::vector<const char*>(options, options + count)) {
    if (option.rfind(architectureOption, 0) == 0) {
      source.architecture = option.substr(architectureOption.size());
    } else if (option == noContraction) {
      source.contract = false;
    } else if (option != "-O3" && option != "-std=c++17") {
      log = "unknown option " + option;
      fail(Status::InvalidOption);
    }
  }
  require(!source.architecture.empty(), "no option names the architecture");
  lock.unlock();
  bool compiled = !source.object(log).empty();
  lock.lock();
  if (!compiled) fail(Status::Compilation);
  image = source.image();
}

void productSize(const void* program, Product product, size_t* size) { out(size) = (*find<Program>(program).*product).size() + 1; }
void readProduct(const void* program, Product product, char* to) { strcpy(&out(to), (*find<Program>(program).*product).c_str()); }

}  // namespace standin
