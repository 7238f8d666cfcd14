package bucket

import "slices"

// number is a length or an attribute in each of the programs.
type number [3]int

// The programs.
const (
	actual = iota
	large
	other
)

func constant(n int) number { return number{n, n, n} }

func (n number) varies() bool { return n != constant(n[large]) }

func (n number) times(m number) number { return number{n[0] * m[0], n[1] * m[1], n[2] * m[2]} }
func (n number) over(m number) number  { return number{n[0] / m[0], n[1] / m[1], n[2] / m[2]} }
func (n number) plus(m number) number  { return number{n[0] + m[0], n[1] + m[1], n[2] + m[2]} }
func (n number) minus(m number) number { return n.plus(m.times(constant(-1))) }

func (n number) multipleOf(m number) bool { return n.over(m).times(m) == n }

func product(numbers []number) number {
	total := constant(1)
	for _, n := range numbers {
		total = total.times(n)
	}
	return total
}

// axis says where an axis has its true elements. It is axes that a reshape has merged, its
// digits, along each of which the true elements come first. Only the first digit may be constant.
type axis struct {
	digits []number
	// uniform is whether all the elements along it are equal, so that any digits would do.
	uniform bool
}

func plain(length number) axis { return merged(length) }

func merged(digits ...number) (a axis) {
	for _, d := range digits {
		if last := len(a.digits) - 1; last >= 0 && (!d.varies() || a.digits[last] == constant(1)) {
			a.digits[last] = a.digits[last].times(d)
		} else {
			a.digits = append(a.digits, d)
		}
	}
	if a.digits == nil {
		a.digits = []number{constant(1)}
	}
	return a
}

func (a axis) length() number { return product(a.digits) }
func (a axis) varies() bool   { return slices.ContainsFunc(a.digits, number.varies) }

type layout []axis

func plainLayout(shape []number) layout {
	l := make(layout, len(shape))
	for i, length := range shape {
		l[i] = plain(length)
	}
	return l
}

// flat returns all the axes as one.
func (l layout) flat() axis {
	var digits []number
	for _, a := range l {
		digits = append(digits, a.digits...)
	}
	return merged(digits...)
}

// split returns a's digits shared out among the axes of a shape, or nil if their bounds do not agree.
func (a axis) split(shape []number) layout {
	l, rest := make(layout, len(shape)), slices.Clone(a.digits)
	for i, needed := range slices.Backward(shape) {
		var digits []number
		for needed != constant(1) && len(rest) > 0 {
			switch d := &rest[len(rest)-1]; {
			case !needed.varies() && d.multipleOf(needed):
				digits, *d, needed = append(digits, needed), d.over(needed), constant(1)
			case needed.multipleOf(*d):
				digits, needed, rest = append(digits, *d), needed.over(*d), rest[:len(rest)-1]
			default:
				return nil
			}
		}
		if needed != constant(1) {
			return nil
		}
		slices.Reverse(digits)
		l[i] = merged(digits...)
	}
	return l
}
