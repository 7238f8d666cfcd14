// Package ocloc binds libocloc, Intel's offline compiler, which needs no card.
package ocloc
