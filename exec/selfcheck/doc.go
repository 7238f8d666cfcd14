// Package selfcheck tries a few programs on a card before it is trusted with any other, for the
// back ends that have never run on real hardware.
package selfcheck
