# From the project's root: docker build -t zest -f packaging/Dockerfile .
ARG BUILDER=docker.io/library/rust:1.95-bookworm
ARG BASE=docker.io/library/debian:bookworm-slim

FROM $BUILDER AS build
WORKDIR /zest
COPY . .
RUN cargo build --locked --release

FROM $BASE
# The ids are those of Redis's image, so that its volumes can be used as they are.
RUN groupadd --gid 999 zest \
 && useradd --system --uid 999 --gid zest --home-dir /data zest \
 && install -d -o zest -g zest /data \
 && apt-get update \
 && apt-get install -y --no-install-recommends redis-tools \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && ln -s zest-server /usr/local/bin/redis-server
COPY --from=build /zest/target/release/zest-server /usr/local/libexec/
COPY packaging/container/ /usr/local/bin/

USER 999:999
VOLUME /data
WORKDIR /data
EXPOSE 6379
HEALTHCHECK --interval=5s --start-period=5m CMD ["zest-health"]
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["zest-server"]
