package config

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"go.yaml.in/yaml/v4"
)

// A sample is a value that the manual or a script gives a key, and the keys that lead there.
type sample struct {
	keys  []string
	value any
}

var yamlBlock, variable = regexp.MustCompile("(?s)```yaml\n(.*?)```"), regexp.MustCompile(`\$\{[A-Z_]+\}`)

func valueOfVariable(name []byte) []byte {
	if bytes.Contains(name, []byte("KEY")) || bytes.Contains(name, []byte("SECRET")) {
		return []byte("q7Lm2Xv9Rk4Tz8Bn1Hc6Wd3Fy5Jp0GsA")
	}
	return fmt.Append(nil, "127.0.0.1:", 3000+int(name[2])+len(name))
}

type written struct {
	text []byte
	tree map[string]any
}

// writtenConfigurations returns those of the examples, the manual and the scripts.
func writtenConfigurations(t testing.TB) (all []written) {
	add := func(text []byte) {
		if w := (written{text: variable.ReplaceAllFunc(text, valueOfVariable)}); yaml.Unmarshal(w.text, &w.tree) == nil {
			all = append(all, w)
		}
	}
	for _, pattern := range []string{"examples/*.yaml", "docs/*.md", "e2e/testdata/*.txtar", "e2e/testdata/*/*.txtar"} {
		names, _ := filepath.Glob("../../" + pattern)
		before := len(all)
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			} else if strings.HasSuffix(name, ".yaml") {
				add(data)
			}
			for _, block := range yamlBlock.FindAllSubmatch(data, -1) {
				add(block[1])
			}
			for _, file := range txtar.Parse(data).Files {
				if strings.HasSuffix(file.Name, ".yaml") {
					add(file.Data)
				}
			}
		}
		if len(all) == before {
			t.Fatalf("%s has no configuration", pattern)
		}
	}
	return all
}

// appendSamples adds one for each key within a value.
func appendSamples(samples []sample, keys []string, value any) []sample {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			samples = appendSamples(samples, keys, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			inner := append(slices.Clip(keys), key)
			samples = appendSamples(append(samples, sample{inner, value[key]}), inner, value[key])
		}
	}
	return samples
}

var oddValues = []any{nil, "", 0, -1, 1 << 62, true, false, "0s", "0%", "/", "*", "a b", []any{}, []any{nil}, map[string]any{}, map[string]any{"a": nil}}

// withSamples sets whole keys, since changes to single bytes seldom spell one. It takes four
// bytes for each: the sample, which item of each list on the way, and whether an odd value stands in.
func withSamples(data, picks []byte, samples []sample) []byte {
	var tree any
	if len(picks) < 4 || yaml.Unmarshal(data, &tree) != nil {
		return data
	}
	for pick := range slices.Chunk(picks[:min(len(picks), 48)&^3], 4) {
		s := samples[int(binary.LittleEndian.Uint16(pick))%len(samples)]
		if pick[3]%4 == 1 {
			s.value = oddValues[int(pick[3]/4)%len(oddValues)]
		}
		tree = s.setIn(tree, int(pick[2]))
	}
	changed, _ := yaml.Marshal(tree)
	return changed
}

// setIn returns a changed copy of a tree.
func (s sample) setIn(tree any, item int) any {
	if len(s.keys) == 0 {
		return s.value
	} else if list, _ := tree.([]any); len(list) > 0 {
		list = slices.Clone(list)
		list[item%len(list)] = s.setIn(list[item%len(list)], item/len(list))
		return list
	}
	changed := map[string]any{}
	if old, ok := tree.(map[string]any); ok {
		maps.Copy(changed, old)
	}
	changed[s.keys[0]] = sample{s.keys[1:], s.value}.setIn(changed[s.keys[0]], item)
	return changed
}
