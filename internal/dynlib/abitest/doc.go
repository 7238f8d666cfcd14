// Package abitest uses gcc to test bindings: it checks their constants, struct layouts and function
// names against the vendor's C headers, and builds small libraries for them to load.
package abitest
