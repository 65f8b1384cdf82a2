# Runs in the guest. It has no registry, so the images are assembled from its own files.
# The collector's image follows the Dockerfile, with busybox and the guest's glibc in place of the base image.
mkdir -p /root/images && cd /root/images

# Usage: import_image NAME CONFIG. The image's files are in the directory root.
import_image() {
  tar -C root -cf layer.tar .
  printf '{"architecture": "amd64", "os": "linux", "config": %s, "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' \
    "$2" "$(sha256sum <layer.tar | cut -d' ' -f1)" >config.json
  printf '[{"Config": "config.json", "RepoTags": ["%s"], "Layers": ["layer.tar"]}]' "$1" >manifest.json
  tar -c manifest.json config.json layer.tar | ctr -n k8s.io images import -
}

mkdir -p root/bin root/tmp root/usr/local/bin root/etc/devicehealth root/srv
cp /bin/busybox root/bin
chroot root /bin/busybox --install -s /bin
cp -L --parents /lib64/ld-linux-x86-64.so.2 /lib/x86_64-linux-gnu/libc.so.6 /lib/x86_64-linux-gnu/libresolv.so.2 root
import_image registry.test/pause:1 '{"Env": ["PATH=/bin"], "Entrypoint": ["sh", "-c", "trap exit TERM; sleep 86400 & wait"]}'

# The inference server serves files. A new container has no requests.
touch root/srv/health
printf 'vllm:%s 0\n' prompt_tokens_total generation_tokens_total num_requests_running num_requests_waiting >root/srv/metrics
printf '#!/bin/sh\nexec httpd -f -p 8000 -h /srv\n' >root/bin/vllm
chmod +x root/bin/vllm
import_image registry.test/vllm:1 '{"Env": ["PATH=/bin"]}'

cp /usr/local/bin/devicehealth /usr/local/bin/otelcol-devicehealth root/usr/local/bin
cp /root/deploy/collector/config.yaml root/etc/devicehealth
instruction() { sed -n "s/^$1 //p" /root/deploy/docker/Dockerfile; }
# The simulated NVIDIA runtime mounts its library in /run/library.
import_image "registry.test/devicehealth:$(devicehealth --version | awk '{ print $NF }')" "{
  \"Env\": [$(instruction ENV | sed 's/.*/"&",/') \"PATH=/usr/local/bin:/bin\", \"LD_LIBRARY_PATH=/run/library\"],
  \"User\": \"$(instruction USER)\", \"Entrypoint\": $(instruction ENTRYPOINT), \"Cmd\": $(instruction CMD)}"
