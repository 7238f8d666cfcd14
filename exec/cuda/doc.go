// Package cuda runs plans on NVIDIA GPUs, each as one CUDA graph of kernels
// compiled by NVRTC and matmuls by cuBLASLt. It needs no cgo and no headers.
package cuda
