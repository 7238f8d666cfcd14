// Package abitest checks a binding's constants, struct layouts and function names against the
// vendor's C headers, with gcc.
package abitest
