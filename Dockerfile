FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs ./
COPY .cargo .cargo
COPY benches benches
COPY console/app console/app
COPY migrations migrations
COPY src src
RUN cargo build --release --locked

FROM debian:bookworm-slim
# The certificates are for OpenID Connect issuers and PostgreSQL, and curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home gateway \
    && install --directory --owner gateway --mode 700 /data
COPY --from=build /source/target/release/juju-access-gateway /usr/local/bin/
USER 10001
# The default ledger, gateway.db, is made here.
WORKDIR /data
ENV JAG_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["juju-access-gateway"]
CMD ["serve"]
