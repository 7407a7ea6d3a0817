# A registry on PostgreSQL, for this machine only: http://localhost:8420.
# docs/operations.md says what to change before others may reach it.
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 16)" > .env
#   docker compose up --build
name: kedge

services:
  registry:
    build: .
    environment:
      KEDGE_SERVE_DB: postgres://kedge@db/kedge
      PGPASSWORD: ${POSTGRES_PASSWORD:?put a password for the database into .env}
      # A published port reaches the container from the network's gateway, which
      # stands where a proxy would.
      KEDGE_SERVE_TRUSTED_PROXY: 172.30.84.1
      KEDGE_SERVE_OPEN: "true"
      # Not published: only other containers can scrape it.
      KEDGE_SERVE_METRICS_LISTEN: ":9420"
    ports:
      - 127.0.0.1:8420:8420
    volumes:
      - key:/data
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      db:
        condition: service_healthy

  db:
    image: postgres:17
    environment:
      POSTGRES_USER: kedge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a password for the database into .env}
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - db:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that the image starts for its set-up listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kedge]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.84.0/24
          gateway: 172.30.84.1

volumes:
  key:
  db:
