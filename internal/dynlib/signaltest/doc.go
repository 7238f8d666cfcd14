// Package signaltest checks that a vendor's library leaves a Go program its signals. It is for Linux.
package signaltest
