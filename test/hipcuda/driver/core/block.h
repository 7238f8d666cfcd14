// Runs a kernel's threads, one at a time, as fibres.
#pragma once

#include "../device/abi.h"
#include "call.h"

namespace standin {

constexpr unsigned mostThreads = 1024;

struct Geometry {
  Triple grid, block;
  size_t sharedBytes;
};

// runGrid runs the blocks, and between barriers a block's warps, in a random order.
// It asks for the code before each block, since that may have been compiled again.
void runGrid(const std::string& name, const std::function<const Entry*()>& code, const unsigned long long* arguments, Geometry, int warp);

}  // namespace standin
