// Package randomgraph tests a device on seeded random programs.
//
// Generate makes a program and its data. Check runs it, and compares each output
// element with the span of values that a correct device may give. Spans are
// carried through the program by interval arithmetic on the oracle's meaning of
// each op, and are single values except for these freedoms:
//
//   - a product that feeds a sum need not be rounded first;
//   - sums, products and matmuls may be done in any order, and a zero sum has either sign;
//   - a transcendental function may be a few ulps off;
//   - a 16-bit float may be held as a float32 until it is cast or returned;
//   - a NaN has any sign and payload.
//
// FirstWrong makes the same comparison for any program, as WEFT_DEBUG=check does.
//
// An element that those freedoms leave open, such as the floor of a value that
// may lie on either side of an integer, is unknown and is not compared. Much of
// the data is small multiples of a power of two, whose sums are exact in any
// order, so that one wrong term in a million shows.
package randomgraph
