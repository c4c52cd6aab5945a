pools:
  app:
    servers: [http://127.0.0.1:3001, http://127.0.0.1:3002]

sites:
  - hosts: app.localhost
    listen: 127.0.0.1:8080
    routes:
      - proxy: app
