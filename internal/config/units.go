package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// String returns s in binary units, rounded, as in "256MiB".
func (s Size) String() string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(s)))
}

func parseSize(text string) (Size, error) {
	n, err := humanize.ParseBytes(text)
	switch {
	case strings.Contains(text, ","): // 1,500 is 1.5 in half of the world
		return 0, fmt.Errorf("%q is ambiguous; write a size without commas, as in 1.5GiB or 1500MiB", text)
	case err != nil, n > math.MaxInt64:
		return 0, fmt.Errorf("expected a size such as 64KiB, 256MiB or 10GB, found %q", text)
	}
	return Size(n), nil
}

// durationTerm matches one number and its unit, which may be spelt out.
var durationTerm = regexp.MustCompile(`([\d.]+) ?(?:(ns|us|µs|ms)|(s)(?:econds?|ecs?)?|(m)(?:inutes?|ins?)?|(h)(?:ours?)?|(d)(?:ays?)?|(w)(?:eeks?)?) ?`)

// longestDuration is what longer ones read as. They mean "never", and would overflow as a deadline.
const longestDuration = 100_000 * 24 * time.Hour

func parseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(durationTerm.ReplaceAllString(text, "$1$2$3$4$5$6$7"))
	if err == nil && d >= 0 {
		return min(d, longestDuration), nil
	}
	if _, err := strconv.ParseUint(text, 10, 32); err == nil {
		return 0, fmt.Errorf("%s needs a unit; did you mean %[1]ss?", text)
	}
	return 0, fmt.Errorf("expected a duration such as 500ms, 30s, 1h30m or 7d, found %q", text)
}

// maxCPUs is the number of CPUs that the kernel's standard affinity mask holds.
const maxCPUs = 1024

// A cpuSet is written as the kernel writes one: "0-3,8".
type cpuSet struct{ cpus []int }

func parseCPUs(text string) (set cpuSet, err error) {
	var member [maxCPUs]bool
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(strings.TrimSpace(from))
		last, errLast := strconv.Atoi(strings.TrimSpace(to))
		if errFirst != nil || errLast != nil || first > last || last >= maxCPUs {
			return set, fmt.Errorf("expected CPU numbers below %d and ranges, such as 0-3,8, found %q", maxCPUs, text)
		}
		for cpu := first; cpu <= last; cpu++ {
			if !member[cpu] {
				member[cpu] = true
				set.cpus = append(set.cpus, cpu)
			}
		}
	}
	return set, nil
}
