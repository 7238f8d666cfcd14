// Package cudatest gives the tests of the bindings a card to run on.
package cudatest
