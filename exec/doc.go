// Package exec runs programs on devices. It holds what every device shares: the
// memory pool, the plan cache, and the ordering of work that runs ahead of the
// host and on several streams. A back end, in a folder below, adds what is particular to its vendor.
package exec
