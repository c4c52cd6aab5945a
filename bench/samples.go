//go:build linux

package main

import (
	"fmt"
	"slices"
)

// samples has one figure from each round.
type samples []float64

// median returns zero for no samples.
func (s samples) median() float64 {
	if len(s) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over returns the ratios of samples from the same round.
func (s samples) over(base samples) samples {
	ratios := make(samples, len(s))
	for i := range s {
		ratios[i] = s[i] / base[i]
	}
	return ratios
}

// spread returns the lowest and the highest sample.
func (s samples) spread() string { return fmt.Sprintf("%.2f–%.2f", slices.Min(s), slices.Max(s)) }
