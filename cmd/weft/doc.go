// Weft looks at what programs that use the Weft library write and run on.
// Run it with no arguments for a list of its commands.
package main
