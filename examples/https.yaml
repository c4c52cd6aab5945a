# HTTPS with nothing to set up: open https://app.localhost:8443/ once your
# browser trusts the root whose path edgego logs.
#
# On a public server, give the site its real hosts and remove listen and tls. It
# then takes ports 80 and 443, and gets its certificates from Let's Encrypt.
data_dir: ./state

sites:
  - hosts: app.localhost
    listen: ["http://127.0.0.1:8080", "https://127.0.0.1:8443"]   # the first redirects to the second
    tls: internal                   # or {cert: fullchain.pem, key: privkey.pem}
    routes:
      - path: /helloworld.Greeter/  # gRPC
        proxy: h2c://127.0.0.1:50051
      - path: /
        proxy: http://127.0.0.1:3000
        cache: true
        preload: [/app.css, /app.js]
