# From the top of a checkout:
#   docker build -f deploy/docker/Dockerfile --build-arg VERSION=1.2.0 -t devicehealth:1.2.0 .
FROM golang:1.26-bookworm AS build
ARG VERSION
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make install DESTDIR=/out

# NVIDIA's library needs glibc, and the container toolkit brings the library. The sidecar example needs cp.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/usr/local/bin/ /usr/local/bin/
COPY --from=build /out/etc/devicehealth/config.yaml /etc/devicehealth/
# The group is root's, so that root can also write there when it has no capabilities.
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin devicehealth && \
    install -d -o devicehealth -g 0 -m 775 /var/lib/devicehealth /run/devicehealth

# NVML alone. Which GPUs it sees is for docker run --gpus, or the pod, to say.
ENV NVIDIA_DRIVER_CAPABILITIES=utility
ENV DEVICEHEALTH_SOCKET=/run/devicehealth/api.sock
USER 10001
ENTRYPOINT ["/usr/local/bin/otelcol-devicehealth"]
CMD ["--config", "/etc/devicehealth/config.yaml"]
