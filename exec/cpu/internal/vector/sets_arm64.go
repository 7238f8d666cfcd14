package vector

func accelerated() []*Set { return []*Set{neon} }
