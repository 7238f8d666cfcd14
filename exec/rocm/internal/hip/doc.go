// Package hip binds the part of the HIP runtime that does not mirror CUDA's driver; package cudalike has the rest.
//
// Call Init first. Every symbol that it needs is exported by ROCm 6.0 and by 7.
package hip
