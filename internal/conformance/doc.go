// Package conformance checks that a device gives the right answers.
package conformance
