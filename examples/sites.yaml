# Two sites on one port: a shop with an API and assets, and a blog whose origin
# sends no caching headers.
data_dir: ./state
access_log: {path: access.log, format: combined}
cache: {memory: 1GiB, max_object: 64MiB}

pools:
  api:
    servers: [http://127.0.0.1:3001, http://127.0.0.1:3002]
    max_conns: 256
    response_timeout: 15s

sites:
  - hosts: [shop.localhost, "*.shop.localhost"]
    listen: 127.0.0.1:8080
    routes:
      - path: /api/
        proxy: api
      - path: /assets/              # /assets/logo.svg is fetched as /shop-bucket/logo.svg
        proxy: http://127.0.0.1:9000/shop-bucket
        host: origin
        strip_prefix: true
        cache: {ttl: 7d}
      - path: /
        proxy: http://127.0.0.1:3000
        cache: true

  - hosts: blog.localhost
    listen: 127.0.0.1:8080
    routes:
      - proxy: unix:/run/blog/http.sock
        cache: {ttl: 1m, stale: 1h}
