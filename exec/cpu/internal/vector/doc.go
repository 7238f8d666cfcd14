// Package vector has the primitives that the CPU computes with: each applies one op
// to a tile of elements. A Set holds them for one instruction set. Portable has every
// op for every type, in Go; the other sets replace the busiest with generated assembly.
package vector
