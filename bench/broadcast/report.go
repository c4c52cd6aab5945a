//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A row is a figure of which less is better, with edgego's target if it has one.
type row struct {
	name   string
	factor float64 // by which it must beat the best peer
	most   float64
}

type report struct {
	rows     []row
	figures  map[row]map[*contender][]float64
	failures []string
}

func (r *report) add(key row, c *contender, figure float64) {
	if r.figures == nil {
		r.figures = map[row]map[*contender][]float64{}
	}
	if r.figures[key] == nil {
		r.rows, r.figures[key] = append(r.rows, key), map[*contender][]float64{}
	}
	r.figures[key][c] = append(r.figures[key][c], figure)
}

// check notes a contender's failure, and reports whether there was none.
func (r *report) check(c *contender, err error) bool {
	if err != nil {
		r.failures = append(r.failures, fmt.Sprintf("%s failed: %v", c.name, err))
	}
	return err == nil
}

// print shows the medians, and reports whether nothing failed and every target that can be judged is met.
func (r *report) print(shown []*contender) (ok bool) {
	fmt.Printf("%d subscribers, or %d idle; messages of %d bytes; the server on one CPU and its clients on another.\n\n| |", *subscribers, *idlers, messageSize)
	for _, c := range shown {
		fmt.Printf(" %s |", c.name)
	}
	fmt.Println(" Over the best peer | Target |\n|---|" + strings.Repeat("---:|", len(shown)+1) + "---|")
	ok = r.failures == nil
	for _, row := range r.rows {
		fmt.Printf("| %s |", row.name)
		ours, best := math.NaN(), math.Inf(1)
		for _, c := range shown {
			figure := median(r.figures[row][c])
			if fmt.Printf(" %s |", number(figure)); c == contenders[0] {
				ours = figure
			} else if figure < best {
				best = figure
			}
		}
		verdict, missed := row.judge(ours, best)
		fmt.Printf(" %s× | %s |\n", number(best/ours), verdict)
		ok = ok && !missed
	}
	for _, failure := range slices.Compact(r.failures) {
		fmt.Printf("\n%s\n", failure)
	}
	return ok
}

func (r row) judge(ours, best float64) (verdict string, missed bool) {
	switch {
	case r.most > 0 && isKnown(ours):
		verdict, missed = fmt.Sprint("at most ", r.most), ours > r.most
	case r.factor > 0 && isKnown(best/ours):
		verdict, missed = fmt.Sprint(r.factor, "×"), best/ours < r.factor
	default:
		return "", false
	}
	return verdict + map[bool]string{false: ": met", true: ": **missed**"}[missed], missed
}

func isKnown(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func median(figures []float64) float64 {
	if len(figures) == 0 {
		return math.NaN()
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

func number(x float64) string {
	switch {
	case !isKnown(x):
		return "–"
	case x >= 100:
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
