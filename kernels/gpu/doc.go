// Package gpu maps loop nests onto blocks of threads and prints them as source.
//
// Each thread works on several points of a nest at once. Their indices differ by
// constants, so the index algebra shows which loads can be one vector and which
// values the points share. What differs between vendors is in a Dialect.
//
// What is printed must be both C++ and OpenCL C: no templates, references, auto, braced
// temporaries or long long. A warp has Target.Warp threads, which may be 16, 32 or 64.
// Functions that kernels call are in helpers.h.
package gpu
