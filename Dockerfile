FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/firnid/firn/internal/version.release=$VERSION" -o /out/firn ./cmd/firn

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/firn /usr/local/bin/firn
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# Beyond loopback the server has no default store, and asks for credentials and TLS.
ENV FIRN_HTTP=:8470 FIRN_GRPC=:8471
EXPOSE 8470 8471
ENTRYPOINT ["/usr/local/bin/firn"]
CMD ["serve"]
