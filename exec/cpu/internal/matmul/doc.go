// Package matmul multiplies batches of float matrices, which are views of stored arrays, with the
// micro-kernels of package vector. 16-bit floats are widened or paired as they are packed, and summed in float32.
//
// The order of each sum depends on the shapes and strides alone, so the result may be cut
// into blocks in any way, and each thread packs what its own blocks need, unless an operand that
// does not change has been packed whole. The maps after a product run on each block of its sums.
package matmul
