FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -pgo cmd/shoal/cpu.pgo -o /out/shoal ./cmd/node && mkdir -p /out/volumes/data /out/volumes/secret

FROM scratch
COPY --from=build /out/shoal /shoal
# A new volume takes its owner from the folder that it is mounted on.
COPY --from=build --chown=65532:65532 /out/volumes/ /
USER 65532:65532
WORKDIR /data
EXPOSE 6379 16379
HEALTHCHECK --interval=2s --timeout=5s --start-period=60s --retries=5 CMD ["/shoal", "health"]
ENTRYPOINT ["/shoal"]
# Protected mode refuses other hosts until SHOAL_PASSWORD is set.
CMD ["--bind", "*"]
