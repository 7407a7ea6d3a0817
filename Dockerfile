FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /out/kedge ./cmd/kedge \
    && mkdir /out/data

# It has certificate authorities, for did:web hosts, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/kedge /usr/local/bin/kedge
COPY --from=build --chown=nonroot:nonroot /out/data /data
# The default data folder is then /data/kedge.
ENV XDG_DATA_HOME=/data SQLITE_TMPDIR=/data KEDGE_SERVE_LISTEN=:8420
VOLUME /data
EXPOSE 8420
ENTRYPOINT ["kedge"]
CMD ["serve"]
