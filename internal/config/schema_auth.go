package config

import "time"

// Guards are the checks on who may ask. A site's apply to all its routes.
type Guards struct {
	Credentials
	// Which other sites' pages may call this one. A route's takes the place of its site's.
	CORS *CORS `yaml:"cors"`
}

// Credentials are the checks on what a client shows. It must pass all of them.
type Credentials struct {
	// Admit only URLs that are signed and have not expired.
	SignedURL *SignedURL `yaml:"signed_url"`
	// Admit only the users of an htpasswd file.
	BasicAuth *BasicAuth `yaml:"basic_auth"`
	// Admit only requests with a valid JSON Web Token.
	JWT *JWT `yaml:"jwt"`
	// Admit only the requests that an authentication service approves.
	ForwardAuth *ForwardAuth `yaml:"forward_auth"`
}

// JWT is the check on a JSON Web Token. It has one of `secret`, `key` and `jwks`.
type JWT struct {
	// The secrets of HS256, HS384 and HS512 tokens. Any of them may have signed.
	Secret []string `yaml:"secret" as:"secret"`
	// A file of public keys: PEM keys or certificates, or a JSON Web Key Set.
	Key string `yaml:"key" as:"path"`
	// Keys are those in that file.
	Keys []PublicKey `json:"-"`
	// Digest tells that file's content from any other.
	Digest [32]byte
	// Where the issuer publishes its keys.
	JWKS *JWKS `yaml:"jwks"`
	// The token's `iss` must be one of these. By default it may be any.
	Issuer []string `yaml:"issuer"`
	// The token's `aud` must include one of these. Without any, `jwks` admits only
	// tokens that have no `aud`.
	Audience []string `yaml:"audience"`
	// For each claim, the values of which the token must have one, as in
	// `{scope: read, realm_access.roles: [admin, editor]}`. Otherwise, 403.
	Claims map[string][]string `yaml:"claims" as:"text list"`
	// Where to look for the token, in order: `header:NAME`, `query:NAME` or `cookie:NAME`.
	From []TokenSource `yaml:"from" as:"source" default:"header:Authorization"`
	// Request fields to fill with claims, as in `{X-User: sub}`. No route lets a client send them.
	Headers map[string]string `yaml:"headers" as:"claim"`
	// How long past its `exp` a token is still taken.
	Leeway time.Duration `yaml:"leeway" default:"0s" max:"1h"`
	// Refuse the tokens that are revoked in `redis`, and all while it is away.
	Revocation bool `yaml:"revocation" default:"false"`
}

// JWKS is a JSON Web Key Set that is fetched. Its short form is its `url`.
type JWKS struct {
	// The address of the set.
	URL WebURL `yaml:"url" as:"URL" required:"true"`
	// How often it is fetched. A token that no key verifies has it fetched sooner.
	Refresh time.Duration `yaml:"refresh" default:"5m" min:"100ms"`
	// A PEM file of the certificates to trust, in place of the system's.
	CA string `yaml:"ca" as:"path"`
	// Roots is the content of that file.
	Roots string
}

// BasicAuth is a check on user names and passwords. Its short form is its `file`.
type BasicAuth struct {
	// The users, as Apache's `htpasswd` writes them. A reload reads it again.
	File string `yaml:"file" as:"path" required:"true"`
	// Hashes has the password hash of each user in that file.
	Hashes map[string]string
	// Digest tells that file's content from any other.
	Digest [32]byte
	// The name under which browsers remember the password.
	Realm string `yaml:"realm" as:"field value" default:"restricted"`
	// A request field to fill with the user's name. No route lets a client send it.
	Header string `yaml:"header" as:"field name"`
}

// ForwardAuth is a service, such as oauth2-proxy or Authelia, that is asked about
// each request and admits it with a 2xx. Its short form is its `url`.
type ForwardAuth struct {
	// What to ask: an `http://`, `https://` or `h2c://` URL, or with `pool` a path.
	URL string `yaml:"url" as:"URL" required:"true"`
	// The pool of servers to ask, for several servers, a socket or other settings.
	PoolName string `yaml:"pool" as:"name"`
	// Pool is where to ask, and one of Config.Pools.
	Pool *Pool
	// Target is the path and query to ask for.
	Target string
	// The fields to copy from the service's answer into the request. No route lets a client send them.
	Headers []string `yaml:"headers" as:"field name"`
	// Where to send a browser that the service answers with 401. `{url}` stands for
	// the address that it asked for, as in `/oauth2/start?rd={url}`.
	Login string `yaml:"login" as:"field value"`
}

// SignedURL is a check on the `expires` and `signature` parameters of a URL. Its
// short form is its `secret`.
type SignedURL struct {
	// The keys of the signatures. Any of them may have signed.
	Secret []string `yaml:"secret" as:"secret" required:"true"`
	// The methods that a signed URL is good for.
	Methods []Method `yaml:"methods" as:"method" default:"GET,HEAD"`
}

// CORS is what the pages of other origins may do. Its short form is one of `origins`.
type CORS struct {
	// The pages' origins, as in `https://app.example.com`, `https://*.example.com`
	// or `http://localhost:*`; or `"*"` for all.
	Origins []WebOrigin `yaml:"origins" as:"origin" required:"true"`
	// The methods that preflights allow.
	Methods []Method `yaml:"methods" as:"method" default:"GET,HEAD,POST,PUT,PATCH,DELETE"`
	// The request fields that preflights allow. By default they allow any.
	Headers []FieldName `yaml:"headers" as:"field name"`
	// The response fields that pages may read, beside the few that they always can.
	Expose []FieldName `yaml:"expose" as:"field name"`
	// Let pages send cookies and basic credentials. Not with `"*"` or `"null"` in `origins`.
	Credentials bool `yaml:"credentials" default:"false"`
	// How long a browser may remember a preflight.
	MaxAge time.Duration `yaml:"max_age" default:"10m"`
}
