package exec

// turns lets as many goroutines do something at once as it has room for. The rest wait in order.
type turns chan struct{}

func (t turns) take() turns {
	t <- struct{}{}
	return t
}

func (t turns) end() { <-t }
