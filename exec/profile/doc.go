// Package profile adds up the times of launches, and writes them as a table,
// a Chrome trace and a pprof profile.
package profile
