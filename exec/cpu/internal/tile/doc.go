// Package tile runs a loop nest as vector code, without generating machine code.
//
// A layout maps the nest's rows and columns onto three axes: X, along which elements
// are adjacent in vectors; Y, the lines of a tile; and Batch. Each value becomes a
// register that covers only the axes it varies on, and a step that fills it with one
// call of a primitive. A step runs again only when one of its axes has moved. Compile
// tries the layouts that the nest's index expressions suggest, and keeps the cheapest.
package tile
