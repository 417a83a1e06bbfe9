# A server for other machines to push to. See docs/machines.md.
services:
  hermarium:
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    environment:
      HERMARIUM_TOKEN: ${HERMARIUM_TOKEN:?Set the token of the owner}
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set a password for the database}
    configs: [{source: settings, target: /data/config.yaml}]
    volumes: [files:/data]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql]
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1], interval: 5s}

  caddy:
    image: caddy:2
    restart: unless-stopped
    command: caddy reverse-proxy --from ${DOMAIN:?Set the public name of the server} --to hermarium:32850
    ports: ["80:80", "443:443"]
    volumes: [certificates:/data]

configs:
  settings:
    content: |
      public_url: https://${DOMAIN}
      sources: {hermes: {enabled: false}}
      vault: {url: "postgresql://postgres@postgres/postgres"}

volumes: {files: {}, database: {}, certificates: {}}
