// Package output checks, before a long run, the files that an example is to write at its end.
package output
