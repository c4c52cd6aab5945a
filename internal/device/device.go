// Package device tells what kind of client sent a request, from what the client
// says of itself. That is good for choosing content, not for granting access.
package device

import "edgego/internal/msg"

// Class is a kind of client.
type Class uint8

// The classes. Desktop also stands for clients that give no sign of another.
const (
	Desktop Class = iota
	Mobile
	Tablet
	Bot
	Classes // the number of classes
)

func (c Class) String() string { return [Classes]string{"desktop", "mobile", "tablet", "bot"}[c] }

// MobileHint is the field in which a browser states whether it wants pages for a phone.
const MobileHint = "Sec-CH-UA-Mobile"

// Of classes a request by its User-Agent and MobileHint.
func Of(h *msg.Header) Class {
	signs := signsIn(h.Get(msg.UserAgent))
	if signs&robot != 0 {
		return Bot
	}
	hint := h.Find(MobileHint)
	switch {
	case string(hint) == "?1":
		return Mobile
	case signs&slate != 0:
		return Tablet
	case signs&phone != 0 && string(hint) != "?0":
		return Mobile
	case signs&(android|television) == android: // browsers on Android tablets leave out "Mobile"
		return Tablet
	}
	return Desktop
}

// sign is what a word in a User-Agent points to.
type sign uint8

const (
	robot sign = 1 << iota
	slate
	phone
	android
	television
)

// words are in lower case, and at least three letters long.
var words = [...]struct {
	text string
	sign sign
}{
	{"bot", robot}, {"crawl", robot}, {"spider", robot}, {"slurp", robot}, {"+http", robot}, {"headless", robot},
	{"externalhit", robot}, {"mediapartners", robot}, {"googleother", robot}, {"inspectiontool", robot},
	{"cubot", 0}, // a make of phones
	{"ipad", slate}, {"tablet;", slate}, {"kindle", slate}, {"silk/", slate},
	{"mobi", phone}, {"iphone", phone}, {"ipod", phone}, {"windows phone", phone}, {"opera mini", phone},
	{"android", android},
	{"android tv", television}, {"smart-tv", television}, {"smarttv", television}, {"crkey", television},
}

// A search keeps the last three bytes in its state, five bits of each, and so
// finds in one look-up whether any word may start with them.
const stateMask = 1<<15 - 1

func advance(state uint, c byte) uint { return (state<<5 | uint(c&31)) & stateMask }

var openings = func() (set [stateMask/64 + 1]uint64) {
	for _, w := range words {
		state := advance(advance(advance(0, w.text[0]), w.text[1]), w.text[2])
		set[state/64] |= 1 << (state % 64)
	}
	return set
}()

// longestAgent bounds the search; real values are far shorter.
const longestAgent = 512

func signsIn(agent []byte) (signs sign) {
	agent = agent[:min(len(agent), longestAgent)]
	state, taken := uint(0), 0
	for i, c := range agent {
		if state = advance(state, c); openings[state/64]>>(state%64)&1 == 0 || i-2 < taken {
			continue
		}
		rest := agent[i-2:]
		for j := range words {
			if w := &words[j]; w.text[0] == msg.Lower(rest[0]) && len(rest) >= len(w.text) && msg.EqualFold(rest[:len(w.text)], w.text) {
				signs |= w.sign
				taken = i - 2 + len(w.text)
			}
		}
	}
	return signs
}
