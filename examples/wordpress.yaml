# A WordPress site: cached for readers, and never for editors.
access_log: {path: access.log, format: combined}

sites:
  - listen: 127.0.0.1:8080               # in production: hosts: [example.com], for HTTPS
    routes:
      - path: /
        php: &wordpress
          server: "${FPM:-unix:/run/php/php-fpm.sock}"
          root: "${ROOT:-/srv/wordpress}"
          no_exec: [/wp-content/uploads/]
          cache_control: max-age=86400    # of styles, scripts and images
        cache:
          ttl: 1m
          stale: 1h
          ignore_cookies: ["_ga*", _gid, _fbp]   # removed, so that they do not keep readers from the cache
          bypass:
            cookies: ["wordpress_logged_in_*", "wp-postpass_*", "comment_author_*"]

      - path: /wp-admin/                  # never cached
        php: *wordpress

      - path: /wp-login.php               # the limit also holds for /wp-login.php/x
        php: *wordpress
        rate_limit: 20/m

      - path: /xmlrpc.php                 # and this refusal for /xmlrpc.php/x
        respond: 403
