// Package cudalike is a card.Driver for the API that CUDA's driver defined and HIP mirrors: memory,
// streams, events, modules, and graphs made by capturing a stream. A Vendor supplies the few calls
// in which the two differ.
package cudalike
