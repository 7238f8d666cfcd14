// NVRTC and hipRTC, which compile for the host.
#pragma once

#include "call.h"

namespace standin {

// Source is what an image holds. The object that it compiles to is in a cache beside the library.
struct Source {
  std::string architecture, name, text;
  bool contract = true;  // whether the compiler may fuse a multiply with an add

  std::string image() const;
  static Source ofImage(const void*);
  // object returns the path of a shared library, or "" and the compiler's messages.
  // It has every kernel, compiled quickly, or else one, optimized.
  std::string object(std::string& log, const std::string& optimizedKernel = "") const;
};

struct Program : Object {
  Source source;
  std::string log, image;
  Program(const char* text, const char* name, int headers);
  // compile takes the vendor's spelling of the options that matter, and refuses those that it does not know.
  void compile(int count, const char* const* options, const std::string& architectureOption, const std::string& noContraction);
};

// A Product is the log or the image of a program.
using Product = std::string Program::*;
void productSize(const void* program, Product, size_t*);
void readProduct(const void* program, Product, char*);

template <class Handle> void destroyProgram(Handle* program) {
  withdraw(*find<Program>(out(program)));
  *program = nullptr;
}

}  // namespace standin
