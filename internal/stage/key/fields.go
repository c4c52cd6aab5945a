package key

import (
	"bytes"
	"slices"
	"strings"

	"edgego/internal/config"
	"edgego/internal/device"
	"edgego/internal/msg"
	"edgego/internal/wire/http1"
)

// deviceField tells the origin the class of the client.
const deviceField = "X-Device-Class"

// A keyedField is a request field that is part of the key.
type keyedField struct {
	name  []byte
	label string // that starts its lines in the key
	// normal, if set, returns the one value that replaces all that the client sent, or nil for none.
	normal func(*msg.Header) []byte
}

// fields is the keyed fields, and what clients and their caches are told of the key.
type fields struct {
	keyed []keyedField
	vary  [][]byte
	hints []msg.Field // Accept-CH
}

func newFields(k *config.CacheKey) (f fields) {
	add := func(name string, normal func(*msg.Header) []byte, dependsOn ...string) {
		f.keyed = append(f.keyed, keyedField{[]byte(name), strings.ToLower(name) + ":", normal})
		f.vary = append(f.vary, texts(dependsOn...)...)
	}
	if k.Device {
		add(deviceField, func(h *msg.Header) []byte { return classes[device.Of(h)] }, "User-Agent", device.MobileHint)
	}
	var hints []string
	for _, hint := range k.Hints {
		name := string(hint)
		add(name, func(h *msg.Header) []byte { return oneOf(hintValues[hint], h.Find(name)) }, name)
		hints = append(hints, name)
	}
	if hints != nil {
		f.hints = []msg.Field{msg.NewField("Accept-CH", strings.Join(hints, ", "))}
	}
	for _, name := range k.Headers {
		add(string(name), nil, string(name))
	}
	if len(k.Cookies) > 0 {
		f.vary = append(f.vary, []byte("Cookie"))
	}
	return f
}

var (
	classes = func() (names [device.Classes][]byte) {
		for class := range device.Classes {
			names[class] = []byte(class.String())
		}
		return names
	}()
	hintValues = map[config.Hint][][]byte{config.HintECT: texts("slow-2g", "2g", "3g", "4g"), config.HintSaveData: texts("on")}
)

func texts(words ...string) (list [][]byte) {
	for _, word := range words {
		list = append(list, []byte(word))
	}
	return list
}

// oneOf returns the known value that a hint starts with, or nil.
func oneOf(known [][]byte, hint []byte) []byte {
	if end := bytes.IndexAny(hint, ";, \t"); end >= 0 {
		hint = hint[:end]
	}
	if i := slices.IndexFunc(known, func(value []byte) bool { return msg.EqualFold(value, hint) }); i >= 0 {
		return known[i]
	}
	return nil
}

// normalize leaves the request no field that an origin could take for a keyed
// one, except with the value that is keyed.
func (f *fields) normalize(req *msg.Request) {
	h := &req.Header
	for i := range f.keyed {
		k := &f.keyed[i]
		var value []byte
		if k.normal != nil {
			value = k.normal(h)
		}
		h.DelFunc(func(other *msg.Field) bool {
			return msg.ReadsLike(other.Name, k.name) && (k.normal != nil || !msg.EqualFold(other.Name, k.name))
		})
		if value != nil {
			if h.Append(msg.Other, k.name, value); req.Trace != nil {
				req.Trace.Note("key", "the origin gets %s: %s", k.name, value)
			}
		}
	}
}

func (f *fields) appendKeyed(p []byte, h *msg.Header) []byte {
	all := h.All()
	for i := range f.keyed {
		for j := range all {
			if k := &f.keyed[i]; msg.EqualFold(all[j].Name, k.name) {
				p = append(append(append(p, k.label...), all[j].Value...), '\n')
			}
		}
	}
	return p
}

// Amend implements msg.Amender. Our own cache must not see this Vary, by which it
// would keep a copy for every User-Agent and Cookie.
func (f *fields) Amend(req *msg.Request, resp *msg.Response) {
	const usualVary = 128
	http1.Unpack(resp)
	resp.Header.AddVary(req.Buffer(usualVary), f.vary...)
	resp.Header.AppendFields(f.hints...)
}
