# An ordinary Compose file: `docker compose up` runs the shop on port 8000. It knows nothing of the lab.
# Where a registry answers, `image: postgres:17` and `image: redis:8` can take the place of the first two builds.
x-build: &build
  args: {BASE: "${CYBERGUARD_BASE_IMAGE:-debian:trixie-slim}"}
  network: ${CYBERGUARD_BUILD_NETWORK:-default}

x-shop: &shop
  build: {<<: *build, context: .., dockerfile: compose/shop.Dockerfile}
  environment:
    DATABASE_URL: postgresql://shop:example-password@db/shop
    BROKER_URL: redis://broker/0
    BANK_URL: http://bank:8000
  depends_on:
    db: {condition: service_healthy}
    broker: {condition: service_started}

services:
  db:
    build: {<<: *build, context: db}
    environment: {POSTGRES_USER: shop, POSTGRES_PASSWORD: example-password}
    volumes:
      - orders:/var/lib/postgresql/data
      - ./schema.sql:/docker-entrypoint-initdb.d/schema.sql:ro
    healthcheck: {test: pg_isready --host 127.0.0.1 --username shop, interval: 1s, retries: 30}
  broker:
    build: {<<: *build, context: broker}
    command: redis-server --appendonly yes --appendfsync always
  bank:
    build: {<<: *build, context: .., dockerfile: compose/bank.Dockerfile}
  api:
    <<: *shop
    command: gunicorn --bind 0.0.0.0:8000 shop:api
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *shop
    command: celery --app shop:queue worker --concurrency=1 --without-mingle

volumes:
  orders:
