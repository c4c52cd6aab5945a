# An API gateway: tokens from an identity provider, limits for each address and
# user, and a pool that is checked and balanced. The variables replace the defaults.
data_dir: ./state
request_id: true

pools:
  api:
    servers: ["${API_1:-http://127.0.0.1:3001}", "${API_2:-http://127.0.0.1:3002}"]
    balance: least_requests
    health: {path: /healthz, every: 5s}
    max_requests: 512                   # more wait in a queue, and past that get 503

sites:
  - listen: "${LISTEN:-127.0.0.1:8080}"
    cors: {origins: [https://app.example.com, "http://localhost:*"], expose: Retry-After}
    jwt:                                # on the site, so that no route can lack it
      jwks: "${JWKS:-http://127.0.0.1:9000/jwks.json}"
      issuer: https://id.example.com
      audience: api
      headers: {X-User: sub}
    rate_limit: 200/s                   # for each address, before tokens are checked
    max_body: 1MiB
    rules: |
      if strings.HasPrefix(req.Path, "/v0/") { return Respond(410, "v0 is retired; use /v1/") }
      if req.Path == "/v1/products" { return Rewrite("/v1/catalog/?" + req.RawQuery) }
    routes:
      - path: /v1/
        proxy: api
        rate_limit: {rate: 50/s, by: "claim:sub"}
      - path: /v1/catalog/              # the same for every user
        proxy: api
        cache: {ttl: 10m, shared: true}
      - path: /v1/exports/              # costly
        proxy: api
        rate_limit: {rate: 1/h, by: "claim:sub"}
      - path: /v1/admin/
        proxy: api
        jwt: {jwks: "${JWKS:-http://127.0.0.1:9000/jwks.json}", audience: api, claims: {scope: admin}}
