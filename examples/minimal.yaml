# A cache in front of one application: edgego run -c examples/minimal.yaml
sites:
  - listen: 127.0.0.1:8080
    routes:
      - proxy: ${ORIGIN:-http://127.0.0.1:3000}
        cache: true
