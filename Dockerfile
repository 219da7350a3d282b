ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY scripts/install-packages scripts/
RUN scripts/install-packages build deb
COPY . .
RUN scripts/make-deb

FROM ${BASE}
RUN --mount=from=build,source=/source/build,target=/packages \
    apt-get -q update \
 && apt-get -q -y install --no-install-recommends ca-certificates /packages/cistern_*.deb \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
USER 65532:65532
ENV CISTERN_LOG_FORMAT=json
ENTRYPOINT ["/usr/bin/cistern"]
