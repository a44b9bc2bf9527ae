FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Static, because injected probes run this binary inside other images.
# Packed relocations save each run of a probe half a MiB. They need glibc 2.36 or later where the binary is built.
# Naming the target keeps the flags away from procedural macros.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    target=$(rustc --print host-tuple) \
    && RUSTFLAGS="-C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs" \
       cargo build --release --locked --bin rollguard --target "$target" \
    && cp "target/$target/release/rollguard" /rollguard

FROM scratch
COPY --from=build /rollguard /rollguard
USER 65532:65532
ENTRYPOINT ["/rollguard"]
