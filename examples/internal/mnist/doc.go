// Package mnist loads the MNIST digits for the examples.
package mnist
