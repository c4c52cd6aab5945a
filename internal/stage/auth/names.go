package auth

import (
	"slices"

	"edgego/internal/msg"
)

// Names is a set of field names, each in all the spellings that msg.ReadsLike it.
type Names struct {
	names   []string
	lengths uint64 // has the bit of each name's length, modulo 64
}

func newNames(names []string) (n Names) {
	for _, name := range names {
		if !n.has([]byte(name)) {
			n.names, n.lengths = append(n.names, name), n.lengths|1<<(len(name)%64)
		}
	}
	return n
}

func (n *Names) has(name []byte) bool {
	return n.lengths&(1<<(len(name)%64)) != 0 && slices.ContainsFunc(n.names, func(other string) bool { return msg.ReadsLike(name, other) })
}

func (n *Names) remove(h *msg.Header) {
	if n.lengths != 0 {
		h.DelFunc(func(f *msg.Field) bool { return n.has(f.Name) })
	}
}

// Forgeable returns those of the fields that guards fill in which no client may send.
// Authorization and Cookie are not among them: they are credentials, which nobody takes on trust.
func Forgeable(filled []string) Names {
	return newNames(slices.DeleteFunc(filled, func(name string) bool {
		return msg.Fields(msg.Authorization, msg.Cookie).Has(msg.Identify([]byte(name)))
	}))
}

// Without returns a stage that removes these fields from requests.
func (n *Names) Without(next msg.Handler) msg.Handler {
	if n.lengths == 0 {
		return next
	}
	return msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) {
		n.remove(&req.Header)
		return next.Serve(req)
	})
}
