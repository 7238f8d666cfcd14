package graph

import (
	"fmt"
	"math"
	"slices"
)

// Limits on a shape, past which an op is refused.
const (
	MaxRank     = 32
	MaxElements = min(1<<48, math.MaxInt>>3)
)

// Shape is the length of each axis. It is never modified once a Node has it.
type Shape []int

// Line returns the shape of that rank whose only long axis is axis.
func Line(rank, axis, length int) Shape {
	return Shape(slices.Repeat([]int{1}, rank)).With(axis, length)
}

// Size returns the number of elements.
func (s Shape) Size() int {
	size := 1
	for _, d := range s {
		size *= d
	}
	return size
}

// With returns a copy of s in which one axis has another length.
func (s Shape) With(axis, length int) Shape {
	s = slices.Clone(s)
	s[axis] = length
	return s
}

// Around returns s as three axes: those before axis, axis, and those after.
func (s Shape) Around(axis int) Shape {
	return Shape{s[:axis].Size(), s[axis], s[axis+1:].Size()}
}

// Validate reports why s cannot be an array's shape.
func (s Shape) Validate() error {
	if len(s) > MaxRank {
		return fmt.Errorf("%d axes are more than the limit of %d", len(s), MaxRank)
	}
	size := 1
	for _, d := range s {
		if d < 0 {
			return fmt.Errorf("shape %v has a negative length", s)
		}
		if d > MaxElements/size {
			return fmt.Errorf("shape %v has more than the limit of %d elements", s, MaxElements)
		}
		size *= max(d, 1)
	}
	return nil
}
