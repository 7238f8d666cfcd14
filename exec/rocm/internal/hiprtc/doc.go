// Package hiprtc compiles HIP C++ to code objects with AMD's run-time compiler. It needs no card.
package hiprtc
