// Package rocblas binds rocBLAS's matrix products and strided transfers. Its matrices are row-major.
//
// Call Load first. All else needs a thread that has entered a card; without one, rocBLAS ends the process.
package rocblas
