// Package levelzero binds the parts of Intel's Level Zero API that Weft uses, through the loader.
//
// It adds no locking: calls on one command list or kernel must not overlap.
package levelzero
