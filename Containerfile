# podman build -t REGISTRY/closeranks:0.1.0 .        (docker needs -f Containerfile)
ARG BUILDER=rust:1.95-trixie
# Not a smaller base, since the node agent runs the host's tools through chroot.
ARG BASE=debian:trixie-slim

FROM ${BUILDER} AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY examples examples
RUN cargo build --release --locked

FROM ${BASE}
LABEL org.opencontainers.image.title="closeranks" \
      org.opencontainers.image.description="A topology-aware gang scheduler for GPU clusters" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /source/target/release/closeranks /usr/local/bin/closeranks
COPY LICENSE /usr/share/doc/closeranks/LICENSE
USER 65532:65532
EXPOSE 9470
ENTRYPOINT ["closeranks"]
