// Package kernels turns a planned group into a loop nest: scalar code over rows
// and columns, with every view reduced to index arithmetic. The CPU runs nests
// as they are; package gpu maps them onto threads and prints them as source.
package kernels
