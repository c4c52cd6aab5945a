sites:
  - hosts: docs.localhost
    listen: 127.0.0.1:8080
    routes:
      - proxy: http://127.0.0.1:4000
        cache: {heuristic: true}
