// Package cpu runs plans on the host's cores, with no cgo.
//
// Fused groups go to internal/tile, which interprets their loop nests a cache-sized
// tile at a time, float matmuls to internal/matmul, and attention to internal/attention.
// All compute with the primitives of internal/vector. internal/parallel shares the work
// between threads, in pieces that never affect the result.
package cpu
