package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"edgego/internal/clock"
	"edgego/internal/config"
	"edgego/internal/msg"
)

// farFuture is a Unix time that no expiry need pass, and that sums do not overflow.
const farFuture = 1 << 33

var (
	errUnsigned  = msg.Refuse(http.StatusForbidden, "the URL must end in expires=TIME&signature=HEX")
	errSignature = msg.Refuse(http.StatusForbidden, "the URL's signature is wrong")
	errExpired   = msg.Refuse(http.StatusForbidden, "the URL has expired")
)

// signer checks URLs of the form HOST/PATH?…expires=TIME&signature=HEX, where the
// signature is the HMAC-SHA256 of all that comes before "&signature".
type signer struct {
	macs      []*sync.Pool // of hash.Hash, for each secret
	methods   []string
	errMethod *msg.Error
}

// Signed returns a guard that admits signed URLs until they expire.
func Signed(c *config.SignedURL) Guard {
	s := new(signer)
	for _, method := range c.Methods {
		s.methods = append(s.methods, string(method))
	}
	s.errMethod = msg.Refuse(http.StatusMethodNotAllowed, "a signed URL is not good for this method").With("Allow", strings.Join(s.methods, ", "))
	for _, secret := range c.Secret {
		s.macs = append(s.macs, &sync.Pool{New: func() any { return hmac.New(sha256.New, []byte(secret)) }})
	}
	return Guard{name: "signed_url", check: s.check, params: []string{"expires", "signature"}}
}

func (s *signer) check(req *msg.Request) (finding, *msg.Error) {
	signed, signature := cutLastParam(req.AskedTarget(), "signature=")
	_, expiry := cutLastParam(signed, "expires=")
	expires, isTime := msg.ParseUint(expiry)
	mac, err := hex.AppendDecode(req.Buffer(len(signature)/2), signature)
	switch {
	case !isTime || err != nil:
		return finding{}, errUnsigned
	case !slices.ContainsFunc(s.macs, func(pool *sync.Pool) bool { return hmac.Equal(mac, sign(req, pool, signed)) }):
		return finding{}, errSignature
	case clock.Now().UnixNano()/int64(time.Second) >= expires:
		return finding{}, errExpired
	case !slices.Contains(s.methods, req.Method):
		return finding{}, s.errMethod
	}
	return finding{expires: time.Unix(min(expires, farFuture), 0)}, nil
}

// cutLastParam splits the last parameter off a target, if it has this prefix.
func cutLastParam(target []byte, prefix string) (rest, value []byte) {
	query := bytes.IndexByte(target, '?')
	start := max(bytes.LastIndexByte(target, '&'), query)
	if value, ok := bytes.CutPrefix(target[start+1:], []byte(prefix)); ok && query >= 0 {
		return target[:start], value
	}
	return nil, nil
}

func sign(req *msg.Request, pool *sync.Pool, target []byte) []byte {
	mac := pool.Get().(hash.Hash)
	defer pool.Put(mac)
	mac.Reset()
	mac.Write(req.Authority)
	mac.Write(target)
	return mac.Sum(req.Buffer(sha256.Size))
}
