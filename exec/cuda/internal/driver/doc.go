// Package driver binds the part of the CUDA driver API that HIP does not mirror; package cudalike has the rest.
//
// Call Init first. Every symbol used is exported by the drivers of both CUDA 12.0 and 13.
package driver
