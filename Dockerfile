# BUILDER needs Go and a C compiler. RUNTIME needs only a C library as new as BUILDER's.
ARG BUILDER=golang:1.26-bookworm
ARG RUNTIME=gcr.io/distroless/base-debian12

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=
ARG COMMIT=
RUN scripts/build /out/tagma && mkdir -p /out/state/tagma

FROM ${RUNTIME}
COPY --from=build /out/tagma /usr/local/bin/tagma
COPY --from=build --chown=65532:65532 /out/state/tagma /var/lib/tagma
USER 65532:65532
ENV TAGMA_HOME=/var/lib/tagma
WORKDIR /var/lib/tagma
VOLUME /var/lib/tagma
# Peers, and RPC.
EXPOSE 7100 7101
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["/usr/local/bin/tagma", "health"]
ENTRYPOINT ["/usr/local/bin/tagma"]
CMD ["run"]
