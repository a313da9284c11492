# docker compose up                       the demo, against the simulator
# docker compose up gateway               your controller, with a SQLite ledger
# docker compose up replica-1 replica-2   your controller, with two replicas on PostgreSQL
#
# The last two need JUJU_CONTROLLER_ADDRESSES and the files under secrets/: see docs/operating.md.

x-container: &container
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Twice juju.timeout, so that a write under way can be answered.
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
    interval: 10s
    timeout: 5s

x-settings: &settings
  JAG_AUTH__LOCAL__SECRET_FILE: /run/secrets/local-secret
  JAG_CONTROLLERS__PROD__ADDRESSES: ${JUJU_CONTROLLER_ADDRESSES:-}
  JAG_CONTROLLERS__PROD__USERNAME: ${JUJU_USERNAME:-gateway}
  JAG_CONTROLLERS__PROD__PASSWORD_FILE: /run/secrets/juju-password
  JAG_CONTROLLERS__PROD__CA_CERT_FILE: /run/secrets/juju-ca

x-replica: &replica
  <<: *container
  profiles: [replicas]
  restart: unless-stopped
  environment:
    <<: *settings
    JAG_DATABASE_FILE: /run/secrets/database-url
  secrets: [local-secret, juju-password, juju-ca, database-url]
  depends_on:
    postgres: { condition: service_healthy }

services:
  demo:
    <<: *container
    command: [demo]
    ports: ["127.0.0.1:8080:8080"]

  gateway:
    <<: *container
    profiles: [serve]
    restart: unless-stopped
    environment: *settings
    secrets: [local-secret, juju-password, juju-ca]
    volumes: ["ledger:/data"]
    ports: ["127.0.0.1:8081:8080"]

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8082:8080"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8083:8080"]

  postgres:
    image: postgres:15
    profiles: [replicas]
    restart: unless-stopped
    environment:
      POSTGRES_USER: gateway
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gateway]
      interval: 2s
      retries: 30

volumes:
  ledger:
  postgres:

secrets:
  local-secret: { file: secrets/local-secret }
  juju-password: { file: secrets/juju-password }
  juju-ca: { file: secrets/juju-ca.pem }
  database-password: { file: secrets/database-password }
  database-url: { file: secrets/database-url }
