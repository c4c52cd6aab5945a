package pipeline

// Kept holds the state that stages keep through reloads, such as a limiter's
// counts, for as long as some configuration asks for it. Only one pipeline at a
// time is built or claimed.
type Kept struct{ values map[any]any }

// keep returns the value under key, and makes it if there is none. The key must
// have a type of its own and hold all that the value is made from. A value with a
// Close method gets that call when it is given up; requests under way may still use it.
func keep[T any](p *Pipeline, key any, create func() (T, error)) (T, error) {
	k := p.shared.Kept
	if k.values[key] == nil {
		value, err := create()
		if err != nil {
			return value, err
		} else if k.values == nil {
			k.values = map[any]any{}
		}
		k.values[key] = value
	}
	p.kept[key] = k.values[key]
	return k.values[key].(T), nil
}

// KeptBy returns the values of one type that a pipeline uses.
func KeptBy[T any](p *Pipeline) (values []T) {
	for _, value := range p.kept {
		if v, ok := value.(T); ok {
			values = append(values, v)
		}
	}
	return values
}

// retain gives up the values that are not among those in use.
func (k *Kept) retain(inUse map[any]any) {
	for key, value := range k.values {
		if inUse[key] != nil {
			continue
		} else if closer, ok := value.(interface{ Close() }); ok {
			closer.Close()
		}
		delete(k.values, key)
	}
}

// Close gives up all values.
func (k *Kept) Close() { k.retain(nil) }
