// Package transformer is the GPT-2 and Llama model that the examples and
// benchmarks share. It uses only Weft's public API, so it can be copied into a program.
package transformer
