// Package card is what all GPU back ends do alike: planning, compiling and caching kernels, binding
// arguments and replaying, transfers, fences and timing.
//
// A back end gives New a Driver, which binds the vendor's library, and a Toolchain, which names its
// dialect, its compiler and its matmul library.
package card
