package counter

func (f *Formatted) SetMaxIdle(n int) { f.maxIdle = n }

func (f *Formatted) OpenSeries() int { return len(f.open) }
