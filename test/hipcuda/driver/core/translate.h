// Rewrites the little in a kernel's source that macros cannot make into the host's C++.
#pragma once

#include <string>

namespace standin {

// translate keeps the lines where they are, and appends an Entry for the named kernel, or else for each.
std::string translate(std::string source, const std::string& kernel);

}  // namespace standin
