// Package soak has the tests of a program that runs for a long time: many
// goroutines, many steps, and much garbage. They are brief unless flags lengthen
// them; docs/serving.md has the commands.
package soak
