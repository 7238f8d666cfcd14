// Package matmul multiplies batches of strided float matrices with the micro-kernels of
// package vector. 16-bit floats are widened as they are packed, and summed in float32.
//
// The order of each sum depends on the shapes and strides alone, so the result may be cut
// into blocks in any way, and each thread packs what its own blocks need.
package matmul
