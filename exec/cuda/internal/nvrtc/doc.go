// Package nvrtc compiles CUDA C with NVIDIA's run-time compiler. It needs no GPU and no driver.
package nvrtc
