// Package cublaslt multiplies row-major batches of matrices with cuBLASLt.
//
// Every call but Load needs the card's context to be current, as package driver describes.
package cublaslt
