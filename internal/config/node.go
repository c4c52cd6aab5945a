package config

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// Aliases let a small file stand for a huge one, so decoding has a budget. It
// is counted in bytes of the text as if every alias were written out.
const (
	maxExpanded   Size = 4 * maxFileSize
	nodeCost      Size = 64
	maxMergeDepth      = 16
)

func (d *decoder) spent() bool { return d.expanded > maxExpanded }

// charge counts size against the budget, and reports whether there was room.
func (d *decoder) charge(n *yaml.Node, size Size) bool {
	if d.spent() {
		return false
	}
	if d.expanded += size; d.spent() {
		d.failf(d.position(n), "the configuration is too large: with aliases and variables expanded, it grows by over %s", maxExpanded)
	}
	return !d.spent()
}

// visit returns the node that n stands for, or nil if the budget is spent.
func (d *decoder) visit(n *yaml.Node) *yaml.Node {
	target := n
	if n.Kind == yaml.AliasNode {
		target = n.Alias
	}
	if !d.charge(n, nodeCost+Size(len(target.Value))) {
		return nil
	}
	return target
}

// An entry is one key of a mapping, with its value.
type entry struct {
	key   string
	at    Position
	value *yaml.Node
}

// entries lists a mapping's keys, each once, followed by those that it merges
// in with << and does not override.
func (d *decoder) entries(mapping *yaml.Node, depth int) []entry {
	var own, merged []entry
	seen := make(map[string]Position)
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, at := d.visit(pair[0]), d.position(pair[0])
		if key == nil {
			return nil
		}
		first, repeated := seen[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			d.failf(at, "expected a key, found %s", describe(key))
		case key.Tag == "!!merge":
			merged = append(merged, d.merge(pair[1], depth+1)...)
		case repeated:
			d.failf(at, "duplicate key %q; the first is on line %d", key.Value, first.Line)
		default:
			seen[key.Value] = at
			own = append(own, entry{key.Value, at, pair[1]})
		}
	}
	for _, e := range merged {
		if _, overridden := seen[e.key]; !overridden {
			seen[e.key] = e.at
			own = append(own, e)
		}
	}
	return own
}

func (d *decoder) merge(n *yaml.Node, depth int) (entries []entry) {
	switch from := d.visit(n); {
	case from == nil:
	case depth > maxMergeDepth:
		d.failf(d.position(n), "merges are nested more than %d deep", maxMergeDepth)
		d.expanded = maxExpanded + 1 // a cycle would be met again at every branch
	case from.Kind == yaml.MappingNode:
		return d.entries(from, depth)
	case from.Kind == yaml.SequenceNode:
		for _, item := range from.Content {
			entries = append(entries, d.merge(item, depth+1)...)
		}
	default:
		d.failf(d.position(n), "<< takes a mapping, found %s", describe(from))
	}
	return entries
}

// items returns the items of a list. Anything else stands for a list of one.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case isNull(n):
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(n):
		return "nothing"
	}
	return "a single value"
}
