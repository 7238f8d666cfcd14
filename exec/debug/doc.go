// Package debug has the modes that the environment variable WEFT_DEBUG turns on.
// They use only what every device offers: running a program, and copying a buffer.
package debug
