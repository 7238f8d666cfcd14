// Package bucket lets one plan serve many sizes.
//
// It takes a function's program for some sizes, and its program for slightly larger ones, and makes
// a program with the larger shapes that gives the smaller's results. The true sizes are scalars.
// Each array holds the true elements among others that mean nothing, which are masked wherever
// elements are combined. Inputs are read only as far as they reach, and outputs start with their true elements.
package bucket
