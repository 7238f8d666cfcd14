// Package release has the tests that use Weft as its users get it: as a
// versioned module, from outside the checkout. They need no network.
package release
