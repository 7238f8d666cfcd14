// Package audit looks for leaks after a package's tests have run on the stand-in for Intel's driver.
package audit
