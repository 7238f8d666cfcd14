// Package dump describes a graph and its plan as plain data, and prints that as
// text, Graphviz's DOT, JSON and a web page that needs no network.
package dump
