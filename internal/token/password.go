package token

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/GehirnInc/crypt/apr1_crypt"
	"github.com/GehirnInc/crypt/md5_crypt"
	"github.com/GehirnInc/crypt/sha256_crypt"
	"github.com/GehirnInc/crypt/sha512_crypt"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/sync/singleflight"

	"edgego/internal/config"
	"edgego/internal/msg"
)

const (
	// maxCredentials has room for the longest user name and password that htpasswd takes, in base64.
	maxCredentials = 700
	// maxQueued is how many different passwords may wait to be hashed.
	maxQueued = 64
)

var errBusy = unavailable("too many passwords are waiting to be checked")

// hashers bounds the work on passwords in the whole process, which keeps half its CPUs for the rest.
var hashers = sync.OnceValue(func() chan struct{} { return make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)) })

// Passwords checks basic credentials against one htpasswd file.
type Passwords struct {
	challenge *msg.Error
	hashes    map[string]string
	decoy     string // hashed for an unknown user, so that the time taken tells no names
	headers   map[string]string
	shelf     shelf
	salt      string // the cache holds salted digests, never passwords
	flights   singleflight.Group
	queued    atomic.Int32
}

// NewPasswords returns a checker.
func NewPasswords(c *config.BasicAuth, cache *Cache) *Passwords {
	realm := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(c.Realm)
	p := &Passwords{
		hashes: c.Hashes, shelf: cache.newShelf(), salt: rand.Text(),
		challenge: msg.Refuse(http.StatusUnauthorized, "a valid user name and password are needed").
			With("WWW-Authenticate", `Basic realm="`+realm+`", charset="UTF-8"`),
	}
	for _, p.decoy = range c.Hashes {
		break
	}
	if c.Header != "" {
		p.headers = map[string]string{c.Header: "sub"}
	}
	return p
}

// Verify checks credentials as they follow "Basic" in an Authorization field.
func (p *Passwords) Verify(req *msg.Request, credentials []byte) (*Pass, *msg.Error) {
	if len(credentials) == 0 || len(credentials) > maxCredentials {
		return nil, p.challenge
	}
	salted := append(append(req.Buffer(len(p.salt)+max(len(credentials), sha256.Size)), p.salt...), credentials...)
	sum := sha256.Sum256(salted)
	digest := append(salted[:0], sum[:]...)
	if pass := p.shelf.find(digest); pass != nil {
		return pass, nil
	}
	pair, err := base64.StdEncoding.AppendDecode(nil, credentials)
	user, password, paired := strings.Cut(string(pair), ":")
	if err != nil || !paired {
		return nil, p.challenge
	}
	req.Detach()
	pass, err, _ := p.flights.Do(string(digest), func() (any, error) { return p.check(digest, user, password) })
	if err != nil {
		return nil, msg.AsError(err)
	}
	return pass.(*Pass), nil
}

func (p *Passwords) check(digest []byte, user, password string) (*Pass, error) {
	defer p.queued.Add(-1)
	if p.queued.Add(1) > maxQueued {
		return nil, errBusy
	}
	hashers() <- struct{}{}
	defer func() { <-hashers() }()
	hash, known := p.hashes[user]
	if !known {
		hash = p.decoy
	}
	if !matches(hash, []byte(password)) || !known {
		return nil, p.challenge
	}
	pass := newPass(Identity{Claims: []Claim{newClaim("sub", user)}}, p.headers)
	p.shelf.put(digest, pass)
	return pass, nil
}

func matches(hash string, password []byte) bool {
	if want, ok := strings.CutPrefix(hash, "{SHA}"); ok {
		sum := sha1.Sum(password)
		return subtle.ConstantTimeCompare([]byte(want), base64.StdEncoding.AppendEncode(nil, sum[:])) == 1
	}
	switch scheme, _, _ := strings.Cut(strings.TrimPrefix(hash, "$"), "$"); scheme {
	case "apr1":
		return apr1_crypt.New().Verify(hash, password) == nil
	case "1":
		return md5_crypt.New().Verify(hash, password) == nil
	case "5":
		return sha256_crypt.New().Verify(hash, password) == nil
	case "6":
		return sha512_crypt.New().Verify(hash, password) == nil
	}
	return bcrypt.CompareHashAndPassword([]byte(hash), password) == nil
}
