// Package parallel shares loops between threads, cheaply enough for loops of microseconds.
//
// A caller always works on its own loop, so it never waits behind another's. Helpers,
// at most one fewer than GOMAXPROCS, take turns among the open loops. They watch
// for the next one for a moment, since waking a thread is slow, and then sleep.
package parallel
