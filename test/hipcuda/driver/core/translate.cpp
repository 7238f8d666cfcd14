#include "translate.h"

namespace standin {
namespace {

constexpr size_t none = std::string::npos;

// Other PTX is left for the host's compiler to refuse, unless the preprocessor removes it.
constexpr struct { const char *text, *function; } knownPTX[] = {
    {"cvt.f32.f16 %0, %1;", "widenHalf"},
    {"cvt.rn.f16.f32 %0, %1;", "narrowToHalf"},
    {"mov.u32 %0, %%dynamic_smem_size;", "sharedBytes"},
    {"xor.b32 %0, %1, 0x80000000;", "flipTopBit"},
    {"xor.b64 %0, %1, 0x8000000000000000;", "flipTopBit"},
    {"xor.b32 %0, %1, 0x10000;", "flipBit16"},
    {"{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0; }", "agree"},
};

// closing returns the position of the parenthesis that matches the one at open.
size_t closing(const std::string& source, size_t open) {
  int depth = 0;
  for (size_t at = open; at < source.size(); at++) {
    depth += (source[at] == '(') - (source[at] == ')');
    if (depth == 0) return at;
  }
  return none;
}

// replacePTX turns asm("text" : "=r"(y) : "r"(x)) into function((y), (x)).
void replacePTX(std::string& source, const std::string& text, const std::string& function) {
  for (size_t open; (open = source.find("(\"" + text + '"')) != none;) {
    size_t start = source.rfind("asm", open), end = closing(source, open);
    if (start == none || end == none) return;
    std::string operands;
    for (size_t at = source.find('(', open + 1); at < end; at = source.find('(', closing(source, at))) {
      operands += (operands.empty() ? "" : ", ") + source.substr(at, closing(source, at) + 1 - at);
    }
    source.replace(start, end - start, "standin::ptx::" + function + "(" + operands);
  }
}

void nameDynamicShared(std::string& source) {
  const std::string declaration = "extern __shared__";
  for (size_t at = 0, end; (at = source.find(declaration, at)) != none && (end = source.find(';', at)) != none;) {
    source.insert(end, " asm(\"standin_shared\")").replace(at, declaration.size(), "extern");
  }
}

std::string entry(const std::string& kernel) { return "\nSTANDIN_ENTRY(" + kernel + ")"; }

std::string entries(const std::string& source) {
  std::string text;
  const std::string marker = "extern \"C\" __global__";
  for (size_t at = source.find(marker); at != none; at = source.find(marker, at)) {
    std::string name;
    do {
      size_t open = source.find('(', at), end = source.find_last_not_of(" \n", open - 1) + 1, start = source.find_last_of(" \n)", end - 1) + 1;
      if (open == none) return text;
      name = source.substr(start, end - start), at = closing(source, open);
    } while (name == "__launch_bounds__");
    text += entry(name);
  }
  return text;
}

}  // namespace

std::string translate(std::string source, const std::string& kernel) {
  for (auto [text, function] : knownPTX) replacePTX(source, text, function);
  nameDynamicShared(source);
  return source + (kernel.empty() ? entries(source) : entry(kernel)) + "\n";
}

}  // namespace standin
