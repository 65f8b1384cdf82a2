# Build from the root of the repository:
#   docker build -f deploy/docker/Dockerfile -t devicehealth:0.2.0 .
FROM golang:1.26-bookworm AS build
# Without this argument, the executables get the version of the Helm chart.
ARG VERSION
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make install DESTDIR=/out

# The NVIDIA container toolkit mounts NVIDIA's library, which needs glibc. The sidecar example needs cp.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/usr/local/bin/ /usr/local/bin/
COPY --from=build /out/etc/devicehealth/config.yaml /etc/devicehealth/
# The directories belong to group 0, so that root can write to them even with no capabilities.
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin devicehealth && \
    install -d -o devicehealth -g 0 -m 775 /var/lib/devicehealth /run/devicehealth

# Only NVML is needed, not CUDA. docker run --gpus, or the pod spec, chooses which GPUs are visible.
ENV NVIDIA_DRIVER_CAPABILITIES=utility
ENV DEVICEHEALTH_SOCKET=/run/devicehealth/api.sock
USER 10001
ENTRYPOINT ["/usr/local/bin/otelcol-devicehealth"]
CMD ["--config", "/etc/devicehealth/config.yaml"]
