// Package attention is the forward pass of attention, as two matmuls and a softmax for each
// block of queries. Scores stay in cache, and keys that the offset hides from a block are never read.
package attention
