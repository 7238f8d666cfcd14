// Package rocm runs plans on AMD GPUs under ROCm 6 or 7, each as one HIP graph of kernels
// compiled by hipRTC and matmuls by rocBLAS. It needs no cgo and no headers.
package rocm
