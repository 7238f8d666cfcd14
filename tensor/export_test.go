package tensor

import "unsafe"

// WidenOnHost makes the CPU share plans among lengths, as a GPU does, until undo is called.
func WidenOnHost() (undo func()) {
	widensOnHost = true
	return func() { widensOnHost = false }
}

// PlanFor returns something that identifies the plan that Run(in) has used.
func (f *Func[In, Out]) PlanFor(in In) (any, error) {
	c := new(call)
	f.in.collect(unsafe.Pointer(&in), &c.contents)
	if err := c.prepare(); err != nil {
		return nil, err
	}
	t, err := f.traceFor(in, c)
	if err != nil {
		return nil, err
	}
	return t.job.plan, nil
}
